"""GPU slices from one declaration: the real component, with the engine and the emulator behind it."""

import pulumi
import pytest

from pulumi_hypercompute.compute.slice.advice import advice_for
from pulumi_hypercompute.compute.slice.parts import parts_of
from pulumi_hypercompute.compute.slice.spec import SliceArguments
from pulumi_hypercompute.core.schema.parsing import Diagnostics, ParseContext, parse
from pulumi_hypercompute.core.schema.unknown import UNKNOWN
from pulumi_hypercompute.errors import RefusedError

ZONE = "us-central1-b"
A4 = {"zone": ZONE, "machine_type": "a4-highgpu-8g", "vm_count": 2, "capacity": "spot"}
BLOCK = "pool/reservationBlocks/pool-block-0001"


def fabric(ordinary, rdma=0):
    return {
        "subnetworks": [f"net-{n}" for n in range(ordinary)],
        "rdma_subnetworks": [f"rdma-{n}" for n in range(rdma)],
    }


def checked(given):
    diags = Diagnostics(ParseContext(project="demo"))
    return parse(SliceArguments, given, diags), diags.errors


def derived(**given):
    given = {key: value for key, value in (A4 | given).items() if value is not None}
    spec, errors = checked(given)
    assert errors == []
    return parts_of(given, spec)


def sent(program):
    return program.live("pod-template")["properties"]


@pytest.mark.parametrize(
    ("machine_type", "networks", "chips", "nics", "placed"),
    [
        ("a2-ultragpu-4g", fabric(1), 8, ["GVNIC"], False),
        ("a3-highgpu-8g", fabric(5), 16, ["GVNIC"] * 5, True),
        ("a3-megagpu-8g", fabric(9), 16, ["GVNIC"] * 9, True),
        ("a3-ultragpu-8g", fabric(2, 8), 16, ["GVNIC"] * 2 + ["MRDMA"] * 8, True),
        ("a4-highgpu-8g", fabric(2, 8), 16, ["GVNIC"] * 2 + ["MRDMA"] * 8, True),
        ("g2-standard-24", fabric(1), 4, ["GVNIC"], False),
        ("g4-standard-384", fabric(2), 16, ["GVNIC"] * 2, False),
    ],
)
def test_a_gpu_slice_comes_up_whole(program, machine_type, networks, chips, nics, placed):
    outputs = program.slice(**A4 | {"machine_type": machine_type, "fabric": networks})["pod"].outputs
    assert (outputs["running_chips"], outputs["hosts"], len(outputs["worker_ips"])) == (chips, 2, 2)
    template, group = sent(program), program.live("pod")
    assert [nic["nicType"] for nic in template["networkInterfaces"]] == nics
    boot = template["disks"][0]["initializeParams"]
    assert int(boot["diskSizeGb"]) >= 100 and "nvidia" in boot["sourceImage"]
    assert template["scheduling"]["onHostMaintenance"] == "TERMINATE"
    assert ("resourcePolicies" in group) == placed
    assert group["instanceLifecyclePolicy"]["defaultActionOnFailure"] == "DO_NOTHING"
    assert derived(machine_type=machine_type).shape["chips"] == chips
    program.settle_and_destroy()


def test_a_new_count_resizes_the_group_and_keeps_its_vms(program):
    first = program.slice(**A4 | {"vm_count": 1})["pod"].outputs["worker_ips"]
    steps = program.slice(**A4 | {"vm_count": 3})
    assert {name: step.op for name, step in steps.items() if step.op != "same"} == {"pod": "update"}
    assert len(steps["pod"].outputs["worker_ips"]) == 3 and first[0] in steps["pod"].outputs["worker_ips"]


def test_a_regional_slice_stays_in_one_zone(program):
    steps = program.slice(**A4 | {"zone": None, "region": "us-central1", "max_topology_distance": "BLOCK"})
    assert len({vm["zone"] for vm in steps["pod"].outputs["instances"]}) == 1
    assert program.live("pod-policy")["workloadPolicy"]["maxTopologyDistance"] == "BLOCK"


def test_a4x_max_shares_one_rdma_subnetwork_over_ipv6():
    rack = {"capacity": None, "reservation": "pool", "vm_count": 9}
    parts = derived(machine_type="a4x-maxgpu-4g-metal", fabric=fabric(2, 1), **rack)
    assert [tuple(nic.values()) for nic in parts.template["network_interfaces"]] == [
        ("net-0", "IDPF", "IPV6_ONLY"),
        ("net-1", "IDPF", "IPV6_ONLY"),
        *[("rdma-0", "MRDMA", "IPV6_ONLY")] * 8,
    ]
    assert (parts.policy["accelerator_topology"], parts.shape["chips"]) == ("1x72", 36)
    for rdma in (0, 4):
        nics = derived(machine_type="a4x-highgpu-4g", fabric=fabric(2, rdma), **rack).template
        assert [nic["nic_type"] for nic in nics["network_interfaces"]] == ["GVNIC"] * 2 + ["MRDMA"] * rdma


def specific(name):
    return {"type": "SPECIFIC_RESERVATION", "specific_reservation": {"values": [name]}}


@pytest.mark.parametrize(
    ("machine_type", "given", "model", "placed"),
    [
        ("g2-standard-8", {"reservation": "pool"}, "STANDARD", False),
        ("g2-standard-8", {"reservation_affinity": specific("pool")}, "STANDARD", False),
        ("a4-highgpu-8g", {"reservation": "pool"}, "RESERVATION_BOUND", True),
        ("a4-highgpu-8g", {"reservation_affinity": specific(BLOCK)}, "RESERVATION_BOUND", False),
        ("a3-megagpu-8g", {"reservation": BLOCK}, "RESERVATION_BOUND", False),
        (
            "a3-megagpu-8g",
            {"reservation": "pool", "scheduling": {"provisioning_model": "STANDARD"}},
            "STANDARD",
            False,
        ),
    ],
)
def test_a_reservation_gets_the_model_and_placement_of_its_kind(program, machine_type, given, model, placed):
    steps = program.slice(**A4 | {"machine_type": machine_type, "capacity": None} | given)
    assert steps["pod"].outputs["capacity"] == "reserved"
    assert sent(program)["scheduling"]["provisioningModel"] == model
    assert sent(program)["reservationAffinity"]["values"] in (["pool"], [BLOCK])
    assert ("pod-policy" in steps) == placed
    assert program.is_settled()


@pytest.mark.parametrize(("capacity", "placed"), [("spot", True), ("on-demand", False)])
def test_outputs_decide_the_same_as_plain_values(program, capacity, placed):
    plain = A4 | {"machine_type": "a3-highgpu-8g", "capacity": capacity, "fabric": fabric(5)}
    program.slice(**plain)

    async def later(value):
        return value

    late = {key: later(plain[key]) for key in ("capacity", "vm_count", "fabric")}
    steps = program.slice(**plain | late)
    assert (steps["pod"].op, steps["pod-template"].op) == ("same", "same")
    assert ("resourcePolicies" in program.live("pod")) == placed


def test_an_unknown_hides_only_what_follows_from_it():
    parts = derived(vm_count=UNKNOWN, fabric=fabric(2, 8) | {"subnetworks": ["a", UNKNOWN]})
    assert parts.shape["chips"] is UNKNOWN
    assert [nic["subnetwork"] is UNKNOWN for nic in parts.template["network_interfaces"]][:3] == [0, 1, 0]
    assert derived(capacity=UNKNOWN).group("t", "p")["resource_policies"]["workload_policy"] is UNKNOWN


def test_a_wrong_count_that_arrives_late_is_refused_too():
    spec, _ = checked(A4 | {"fabric": UNKNOWN})
    with pytest.raises(RefusedError, match="give 8 subnetworks, not 3"):
        parts_of(A4 | {"fabric": fabric(2, 3)}, spec)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (
            {"fabric": fabric(1, 8)},
            "fabric.subnetworks: a4-highgpu-8g has 2 ordinary NICs; give 2 subnetworks",
        ),
        ({"fabric": fabric(2, 4)}, "give 8 subnetworks, not 4"),
        ({"fabric": fabric(2)}, "give 8 subnetworks, not 0"),
        ({"machine_type": "a3-megagpu-8g", "fabric": fabric(9, 1)}, "has 0 RDMA NICs; leave it out"),
        ({"fabric": fabric(2, 8) | {"subnetworks": ["a", "a"]}}, "appears twice"),
        ({"fabric": fabric(2, 8) | {"subnetworks": ["a", "regions/us-east5/subnetworks/b"]}}, "us-central1"),
        ({"fabric": fabric(2, 8), "network_interfaces": [{}]}, "it excludes network_interfaces"),
        ({"fabric": fabric(2, 8) | {"stack_type": "IPV6_ONLY", "access_configs": [{}]}}, "needs IPv4"),
        ({"vm_count": None}, "machine_type with vm_count or topology"),
        ({"vm_count": 0}, "vm_count = 0"),
        ({"machine_type": "ct6e-standard-4t"}, "give accelerator_type or topology"),
        ({"machine_type": None, "accelerator_type": "v6e-16"}, "v6e-16 has 4 VMs"),
        ({"machine_type": "a4x-highgpu-4g", "vm_count": 19, "capacity": None, "reservation": "r"}, "18 VMs"),
        ({"machine_type": "x9-big-8g"}, "has no default; name the image"),
        ({"max_topology_distance": "BLOCK", "workload_policy": "p"}, "takes none"),
        ({"capacity": None, "reservation": "r", "reservation_affinity": specific("r")}, "keep only one"),
        ({"disks": [{"source": "data"}]}, "2 hosts cannot all write"),
    ],
)
def test_a_fault_is_reported_once_with_its_fix(program, edit, said):
    with pytest.raises(pulumi.RunError) as failure:
        program.slice(**A4 | edit)
    _, fault = str(failure.value).splitlines()
    assert said in fault and program.declared == {}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({}, ["lacks the gIB plugin", "1 of the 10 NICs"]),
        ({"vm_count": 1}, []),
        ({"machine_type": "g2-standard-8"}, []),
        ({"fabric": fabric(2, 8), "startup_script": "install"}, []),
        ({"machine_type": "a3-megagpu-8g", "fabric": fabric(9), "startup_script": "x"}, ["TCPXO"]),
        ({"machine_type": "a3-megagpu-8g", "fabric": fabric(9), "source_image": "mine"}, []),
        (
            {"fabric": fabric(2, 8), "source_image": "mine", "zone": None, "region": "us-central1"},
            ["one zone"],
        ),
    ],
)
def test_preview_says_where_the_gpus_would_talk_slowly(edit, said):
    warnings = advice_for(checked(A4 | edit)[0])
    assert len(warnings) == len(said) and all(part in text for part, text in zip(said, warnings, strict=True))
