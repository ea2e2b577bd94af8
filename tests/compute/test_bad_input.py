"""Preview refuses what cannot work, before any call, with the field, the value and the fix."""

import pulumi
import pytest

from tests.compute.kit import H100, REGION, ZONE
from tests.support.engine import UNKNOWN, Failed

SLICE = {
    "machine_type": "ct6e-standard-4t",
    "topology": "4x4",
    "resource_policies": {"workload_policy": "p"},
}
GOOD = {
    "WorkloadPolicy": {"region": REGION, "accelerator_topology": "4x4"},
    "InstanceTemplate": {"machine_type": "ct6e-standard-4t"},
    "InstanceGroup": {"zone": ZONE, "instance_template": "t"},
    "ResizeRequest": {"zone": ZONE, "instance_group_manager": "g", "resize_by": 1},
}
BAD = {
    "WorkloadPolicy": [
        ({"accelerator_topology": "banana"}, 'accelerator_topology = "banana": give two or three axes'),
        ({"type": "HIGH_AVAILABILITY"}, 'needs "HIGH_THROUGHPUT"'),
        ({"max_topology_distance": "BLOCK"}, "it excludes accelerator_topology"),
        ({"region": ZONE}, 'did you mean the region "us-east5"?'),
        ({"region": None}, "no region is set"),
        ({"acceleratorTopology": "4x4"}, 'did you mean "accelerator_topology"?'),
    ],
    "InstanceTemplate": [
        ({"capacity": "flex-start"}, 'max_run_duration: capacity "flex-start" needs one'),
        ({"capacity": "flex-start", "max_run_duration": "8d"}, "from 10 minutes to 7 days"),
        ({"capacity": "reserved"}, 'reservation: capacity "reserved" needs one'),
        ({"capacity": "spot", "reservation": "pool"}, 'a named reservation means "reserved"'),
        ({"capacity": "spot", "scheduling": {"automatic_restart": True}}, "does not restart spot VMs"),
        ({"scheduling": {"on_host_maintenance": "MIGRATE"}}, 'use "TERMINATE"'),
        ({"machine_type": "a4x-highgpu-4g"}, "comes only from a reservation"),
        ({"machine_type": "n2-standard-2"}, "disks.0.source_image: n2-standard-2 has no default"),
        ({"disks": [{}, {"boot": True}]}, "the first disk is the boot disk"),
        ({"disks": [{}, {"source": "d", "disk_size_gb": 9}]}, "source names an existing one"),
        ({"network_interfaces": [{"subnetwork": "s"}]}, "a global template needs its region"),
        ({"metadata": {"startup-script": "a"}, "metadata_startup_script": "b"}, "keep only one"),
        ({"resource_policies": "compact"}, "TPUs take no placement policy"),
        ({"labels": {"Team": "a"}}, 'try "team"'),
    ],
    "InstanceGroup": [
        (SLICE | {"target_size": "3"}, "target_size = 3: a 4x4 topology of ct6e-standard-4t has 4 hosts"),
        (SLICE | {"topology": "3x5"}, "v6e has no 3x5 topology"),
        (SLICE | {"machine_type": "n2-standard-2"}, "n2-standard-2 takes no topology"),
        (SLICE | {"machine_type": "a4x-highgpu-4g", "topology": "1x72", "target_size": 19}, "at most 18"),
        (SLICE | {"target_size_policies": [{"mode": "INDIVIDUAL"}]}, 'needs "BULK"'),
        (SLICE | {"instance_lifecycle_policy": {"default_action_on_failure": "REPAIR"}}, '"DO_NOTHING"'),
        (SLICE | {"zone": None, "region": REGION, "distribution_policy_target_shape": "ANY"}, "SINGLE_ZONE"),
        ({"topology": "4x4"}, "it comes from a workload policy"),
        ({"region": REGION}, "it excludes zone"),
        ({"instance_template": None}, "give exactly one template"),
        ({"instance_template": "regions/us-west1/instanceTemplates/t"}, "it must be in us-east5"),
        ({"distribution_policy_zones": [ZONE]}, "only a regional group has one"),
        ({"desired_state": "stopped"}, 'the size that "running" means'),
        ({"description": "pulumi-hypercompute owner=a nonce=b"}, "leave out the line"),
    ],
    "ResizeRequest": [
        ({"resize_by": None}, "give either this or instance_names"),
        ({"resize_by": 0}, "from 1 to 2000"),
        ({"requested_run_duration": {"seconds": 60}}, "from 10 minutes to 7 days"),
        ({"instance_group_manager": "zones/us-west1-a/instanceGroupManagers/g"}, "group is in us-west1-a"),
    ],
}


@pytest.mark.parametrize("kind", BAD)
def test_preview_refuses(engine, cloud, kind):
    engine.preview(kind, "it", **GOOD[kind])
    for edit, said in BAD[kind]:
        with pytest.raises(Failed) as failure:
            engine.preview(kind, "it", **GOOD[kind] | edit)
        assert said in str(failure.value)
    assert cloud.requests == []


def with_one_unknown(value):
    yield UNKNOWN
    if isinstance(value, dict):
        yield from (value | {key: each} for key in value for each in with_one_unknown(value[key]))
    elif isinstance(value, list):
        yield from (
            [*value[:i], each, *value[i + 1 :]] for i, v in enumerate(value) for each in with_one_unknown(v)
        )


def test_any_one_value_may_be_unknown_in_a_first_or_later_preview(program):
    template = H100 | {
        "region": REGION,
        "capacity": "flex-start",
        "max_run_duration": "1h",
        "metadata": {"a": "b"},
        "metadata_startup_script": "echo",
        "scheduling": {"on_host_maintenance": "TERMINATE"},
        "network_interfaces": [{"subnetwork": "s", "access_configs": [{}]}],
    }
    group = program.group(
        None, template, desired_state="running", target_size=1, update_policy={"type": "PROACTIVE"}
    )
    program.up("ResizeRequest", "request", instance_group_manager=group.id, zone=ZONE, resize_by=1)
    program.slice(
        region=REGION, distribution_policy_zones=[ZONE], accelerator_type="v6e-16", reservation="pool"
    )
    for name, (kind, arguments) in program.declared.items():
        for edited in list(with_one_unknown(arguments))[1:]:
            assert program.engine.preview(kind, "new", **edited).op == "create"
            assert program.engine.preview(kind, name, **edited).op != "same", edited


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"accelerator_type": None}, 'accelerator_type: give a type such as "v6e-16"'),
        ({"accelerator_type": "v6e-12"}, 'did you mean "v6e-8" or "v6e-16"?'),
        ({"accelerator_type": "v5e-16"}, "use TpuNode for v5e"),
        ({"accelerator_type": "v9z-16"}, "pass machine_type and topology instead"),
        ({"topology": "4x8"}, 'is "v6e-32"; make the two agree'),
        ({"machine_type": "tpu7x-standard-4t"}, "tpu7x has no 4x4 topology"),
        ({"accelerator_type": "a4x-72"}, "comes only from a reservation"),
        ({"zone": REGION}, "that is a region"),
        ({"zone": None}, "no zone is set"),
        ({"capacity": "spto"}, 'did you mean "spot"?'),
        ({"capacity": "spot", "reservation": "pool"}, 'a reservation means "reserved"'),
        ({"disks": [{"source": "data"}]}, "4 hosts cannot all write to one disk"),
        ({"boot_disk": 100}, "boot_disk = 100: give a dict"),
        ({"startupScript": "x"}, 'did you mean "startup_script"?'),
        ({"opts": pulumi.ResourceOptions(ignore_changes=["zone"])}, 'ignore_changes = "zone"'),
    ],
    ids=lambda value: str(next(iter(value))) if isinstance(value, dict) else "",
)
def test_a_slice_reports_a_fault_once_and_declares_nothing(program, edit, said):
    with pytest.raises(pulumi.RunError) as failure:
        program.slice(**{"zone": ZONE, "accelerator_type": "v6e-16"} | edit)
    heading, fault = str(failure.value).splitlines()
    assert heading == 'AcceleratorSlice "pod":'
    assert said in fault
    assert program.declared == {}


def test_a_machine_type_that_is_merely_new_is_sent_with_a_warning(engine):
    step = engine.preview(
        "InstanceGroup", "it", **GOOD["InstanceGroup"] | SLICE | {"machine_type": "tpu9-mega-8t"}
    )
    assert "does not know tpu9-mega-8t" in step.text
    assert step.inputs["target_size"] == 2
