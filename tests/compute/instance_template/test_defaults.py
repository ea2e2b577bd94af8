"""A machine type's defaults reach new templates. A stored one and its successors keep what they have."""

import contextlib
from dataclasses import replace

import pytest

from pulumi_hypercompute.catalog import machines
from pulumi_hypercompute.emulator import hardware
from tests.compute.kit import COS, REGION, ZONE


def rack(machine_type, nics):
    interfaces = [{"subnetwork": f"net-{number}"} for number in range(nics)]
    return {
        "machine_type": machine_type,
        "region": REGION,
        "reservation": "r",
        "network_interfaces": interfaces,
    }


def sent(program, name="t"):
    """The boot disk's size, the maintenance policy, and each interface's type and stack."""
    found = program.live(name)["properties"]
    return (
        found["disks"][0]["initializeParams"].get("diskSizeGb"),
        found["scheduling"]["onHostMaintenance"],
        [(nic.get("nicType"), nic.get("stackType")) for nic in found["networkInterfaces"]],
    )


@pytest.fixture
def first_release(monkeypatch):
    """Within it, machine types have the defaults of release 0.1, and the emulator takes those."""

    @contextlib.contextmanager
    def within():
        family = machines.family

        def old(name):
            return replace(family(name), boot_disk_gb=None, nics=(), migrates=name[:2] in ("g2", "h3"))

        with monkeypatch.context() as patch:
            patch.setattr(machines, "family", old)
            patch.setattr(
                hardware, "machine", lambda name, now=hardware.machine: replace(now(name), migrates=True)
            )
            yield

    return within


@pytest.mark.parametrize(
    ("machine_type", "size", "maintenance"),
    [
        ("ct6e-standard-4t", "100", "TERMINATE"),
        ("g2-standard-24", "100", "TERMINATE"),
        ("g2-custom-16-55296", "100", "TERMINATE"),
        ("g4-standard-48", "100", "TERMINATE"),
        ("h3-standard-88", None, "TERMINATE"),
        ("h4d-standard-192", None, "TERMINATE"),
        ("c3-standard-192-metal", None, "TERMINATE"),
        ("a9-highgpu-8g", None, "TERMINATE"),
        ("n2-standard-8", None, "MIGRATE"),
    ],
)
def test_a_new_template_follows_its_machine_type(program, machine_type, size, maintenance):
    program.up("InstanceTemplate", "t", machine_type=machine_type, disks=COS)
    assert sent(program)[:2] == (size, maintenance)
    assert program.is_settled()
    assert "MIGRATE" not in program.preview("t").text


def test_each_interface_gets_the_type_and_stack_of_its_position(program):
    program.up("InstanceTemplate", "t", **rack("a4x-highgpu-4g", 6))
    assert program.preview("t").text == ""
    assert sent(program)[2] == [("GVNIC", None)] * 2 + [("MRDMA", None)] * 4
    program.edit("t", **rack("a4x-maxgpu-4g-metal", 10))
    wanted = [("IDPF", None)] * 2 + [("MRDMA", "IPV6_ONLY")] * 8
    assert (sent(program)[2], program.is_settled()) == (wanted, True)
    program.edit("t", tags=["ssh"])
    assert sent(program)[2] == wanted


def test_a_given_stack_is_sent_as_written(program):
    arguments = rack("a4x-maxgpu-4g-metal", 3)
    arguments["network_interfaces"][2]["stack_type"] = "IPV4_ONLY"
    assert 'Google documents "IPV6_ONLY"' in program.up("InstanceTemplate", "t", **arguments).text
    assert sent(program)[2][2] == ("MRDMA", None)


def test_a_size_that_is_dropped_goes_back_to_the_default(program):
    program.up("InstanceTemplate", "t", machine_type="ct6e-standard-4t", disks=[{"disk_size_gb": 500}])
    program.edit("t", disks=None)
    assert sent(program)[0] == "100"


def test_a_stored_template_and_its_successors_keep_their_disks_and_interfaces(program, first_release):
    with first_release():
        program.up("InstanceTemplate", "t", **rack("a4x-maxgpu-4g-metal", 3))
    before = sent(program)
    assert before == (None, "TERMINATE", [("IDPF", None)] * 3)
    step = program.edit("t")
    assert step.op == "same"
    assert "disk_size_gb=100" in step.text
    assert 'Google documents "MRDMA" for interface 2' in step.text
    for tag in ("one", "two"):
        assert (program.edit("t", tags=[tag]).op, sent(program)) == ("replace", before)
    program.edit("t", machine_type="a4x-highgpu-4g")
    assert sent(program) == ("100", "TERMINATE", [("GVNIC", None), ("GVNIC", None), ("MRDMA", None)])


def test_a_stored_slice_keeps_its_boot_disk_through_a_script_edit(program, first_release):
    arguments = {"accelerator_type": "v6e-16", "zone": ZONE}
    with first_release():
        program.slice(**arguments)
    assert {step.op for step in program.slice(**arguments).values()} == {"same"}
    assert program.slice(**arguments, startup_script="true")["pod-template"].op == "replace"
    assert sent(program, "pod-template")[0] is None


def test_a_stored_template_that_says_migrate_stays_and_warns(program, first_release):
    with first_release():
        program.up("InstanceTemplate", "t", machine_type="h3-standard-88", disks=COS)
    for _ in range(2):
        step = program.edit("t")
        assert (step.op, 'set "TERMINATE"' in step.text, sent(program)[1]) == ("same", True, "MIGRATE")
    program.edit("t", scheduling={"on_host_maintenance": "TERMINATE"})
    assert (sent(program)[1], program.preview("t").text) == ("TERMINATE", "")


def test_the_successor_of_a_stored_template_of_an_unlisted_type_still_migrates(program, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(machines, "family", lambda _, family=machines.family: family("n2-standard-8"))
        program.up("InstanceTemplate", "t", machine_type="c9-standard-8", disks=COS)
    for tag in ("one", "two"):
        assert (program.edit("t", tags=[tag]).op, sent(program)[1]) == ("replace", "MIGRATE")
