"""`hypercompute host`."""

import io
import sys

import pytest
import typer

from pulumi_hypercompute.emulator import Fault, Scenario
from tests.cli import kit
from tests.cli.kit import ZONE
from tests.support.checks import writes
from tests.support.engine import Engine, Saved

BOUND = {"capacity": "reserved", "reservation": "q3"}
A4 = {"machine_type": "a4-highgpu-8g", "template": BOUND}


@pytest.fixture
def cloud(start_cloud):
    return start_cloud(Scenario.instant())


def slowly(cloud):
    """From here on, each step takes time, and only new calls are kept."""
    cloud.scenario = Scenario.uniform(6)
    cloud.clear_requests()


def verbs(cloud):
    return [sent.path.replace(":", "/").rpartition("/")[2] for sent in writes(cloud)]


def vms(made):
    return [vm["id"] for vm in made.outputs["instances"]]


def impacts(result):
    return [(each["kind"], each["amount"], each["certain"]) for each in result["impacts"]]


@pytest.fixture
def answer(monkeypatch):
    """Gives the command a terminal, on which the user does something and then types a line."""

    def typing(line, meanwhile=lambda: None):
        terminal, confirm = io.StringIO(line), typer.confirm
        terminal.isatty = lambda: True
        monkeypatch.setattr(sys, "stdin", terminal)
        monkeypatch.setattr(typer, "confirm", lambda *a, **k: meanwhile() or confirm(*a, **k))

    return typing


def test_recreate_makes_one_vm_anew_and_waits_for_it(engine, cloud, command):
    kept, bad = vms(kit.gpus(engine, **A4))
    before = {vm: cloud.get(vm) for vm in (kept, bad)}
    slowly(cloud)
    result = command.json("host recreate gpus 1 --yes")
    assert impacts(result) == [("local_ssd", 1, True), ("vm", 1, True), ("chips", 8, True)]
    assert (result["host"], result["state"], cloud.get(bad)["status"]) == (bad, "RUNNING", "RUNNING")
    assert [cloud.get(vm) == before[vm] for vm in (kept, bad)] == [True, False]


@pytest.mark.parametrize(
    ("machine_type", "scratch", "erased"),
    [("a3-highgpu-8g-nolssd", False, False), ("g2-standard-8", False, False), ("g2-standard-8", True, True)],
)
def test_local_ssds_are_named_only_where_the_vm_has_some(engine, command, machine_type, scratch, erased):
    disks = [{"source_image": "cos-cloud/cos-121-lts"}, *[{"type": "SCRATCH"}] * scratch]
    kit.gpus(engine, machine_type=machine_type, template={"disks": disks}, target_size=1)
    assert ("erases the local SSDs" in command("host recreate gpus", 1)) == erased


def test_a_report_states_the_wait_and_ends_when_the_vm_is_back(engine, cloud, command):
    bad = vms(kit.gpus(engine, **A4))[0]
    cloud.make_faulty(bad)
    slowly(cloud)
    name = bad.rpartition("/")[2]
    text = command(
        f"host report-faulty gpus {name} --reason unrecoverable-gpu-error --description 'Xid 79' -y"
    )
    assert f"The report may leave {name} down for up to 14 days" in text
    assert f"The report erases the local SSDs of {name}." in text
    assert "REPAIRING, while Google repairs the host" in text
    assert writes(cloud)[0].body["faultReasons"] == [
        {"behavior": "UNRECOVERABLE_GPU_ERROR", "description": "Xid 79"}
    ]
    assert (kit.live(engine, "gpus").short, kit.live(engine, "gpus").maintenance) == (False, None)


def test_a_report_on_a_tpu_slice_loses_all_of_it_and_says_how_to_go_on(engine, cloud, command):
    kit.group(engine, template=BOUND)
    slowly(cloud)
    result = command.json("host report-faulty pod 3 --yes")
    assert impacts(result) == [("repair_time", 14, False), ("slice", 4, True)]
    assert "pulumi up --replace" in result["message"]
    assert kit.live(engine, "pod").state == "FAILED"


@pytest.mark.parametrize(
    ("make", "line", "verb", "lost"),
    [
        (kit.node, "train", "performMaintenance", [("slice", 4, True)]),
        (
            lambda e: kit.queued(e, node_count=2),
            "queue 5",
            "performMaintenanceQueuedResource",
            [("slice", 4, True)],
        ),
        (kit.group, "pod 1", "performMaintenance", [("slice", 4, True)]),
        (lambda e: kit.gpus(e, **A4), "gpus 1", "performMaintenance", [("running_vm", 1, True)]),
        (kit.gpus, "gpus 1", "performMaintenance", [("local_ssd", 1, False), ("running_vm", 1, True)]),
    ],
)
def test_maintain_waits_until_the_work_is_over(engine, cloud, command, make, line, verb, lost):
    cloud.schedule_maintenance(make(engine).id)
    slowly(cloud)
    assert impacts(command.json(f"host maintain {line} --yes")) == lost
    after = kit.live(engine, line.split()[0])
    assert (verbs(cloud), after.short) == ([verb], False)
    down = {"train": 4, "queue": 4, "pod": 4, "gpus": 1}[line.split()[0]]
    assert sum(host.maintenance is None for host in after.hosts) == down


def test_maintenance_of_a_spot_vm_releases_its_chips(engine, cloud, command):
    made = kit.gpus(
        engine,
        template={"capacity": "spot"},
        instance_lifecycle_policy={"default_action_on_failure": "DO_NOTHING"},
    )
    cloud.schedule_maintenance(made.id)
    result = command.json("host maintain gpus 0 --yes")
    assert (("chips", 8, True) in impacts(result), result["state"]) == (True, "TERMINATED")


@pytest.mark.parametrize(
    ("make", "line", "why", "instead"),
    [
        (kit.node, "recreate train", "cannot recreate a TPU node", "pulumi up --replace urn:"),
        (kit.node, "report-faulty train", "takes no report", "pulumi up --replace urn:"),
        (kit.node, "maintain train", "announced no maintenance", "pulumi up --replace urn:"),
        (kit.group, "recreate pod 0", "one VM of a TPU slice", "pulumi up --replace urn:"),
        (kit.fleet, "recreate fleet 4", "cannot recreate a TPU node", "delete fleet-"),
        (kit.gpus, "recreate gpus", "has 2 VMs, and this acts on one", "hypercompute status gpus"),
        (kit.gpus, "recreate gpus 2", 'has no host "2"', "lists its 2 hosts"),
        (kit.gpus, "recreate gpus 0 --timeout soon", '--timeout is "soon"', "such as"),
        (kit.gpus, "report-faulty gpus 0", "RESERVATION_BOUND", "hypercompute host recreate gpus gpus-"),
        (
            lambda e: kit.gpus(e, machine_type="a2-highgpu-8g"),
            "report-faulty gpus 0",
            "from A3 High",
            "recreate",
        ),
        (
            lambda e: kit.gpus(e, template={"capacity": "flex-start", "max_run_duration": "4h"}),
            "recreate gpus 0",
            "a flex-start VM",
            "pulumi up --replace urn:",
        ),
        (
            lambda e: e.emulator.schedule_maintenance(kit.node(e, accelerator_type="v6e-4").id),
            "maintain train",
            "before its window",
            "Save a checkpoint",
        ),
    ],
)
def test_what_google_does_not_offer_is_refused_with_the_alternative(
    engine, cloud, command, make, line, why, instead
):
    make(engine)
    cloud.clear_requests()
    text = command(f"host {line} --yes", 1)
    assert instead in text.partition(why)[2]
    assert writes(cloud) == []


@pytest.mark.parametrize("verb", ["recreate", "report-faulty", "maintain"])
def test_nothing_is_done_without_consent_or_ownership_or_under_prevent(engine, cloud, command, answer, verb):
    made = kit.gpus(engine, **A4)
    cloud.schedule_maintenance(made.id)
    kit.gpus(engine, **A4, deletion_policy="PREVENT")
    cloud.clear_requests()
    assert '"PREVENT"' in command(f"host {verb} gpus 0 --yes", 1)
    kit.gpus(engine, **A4)
    assert "Pass --yes" in command(f"host {verb} gpus 0", 1)
    answer("\n")
    assert "Nothing was done." in command(f"host {verb} gpus 0", 1)
    assert writes(cloud) == []
    same = {key: made.outputs[key] for key in ("name", "instance_template", "target_size")}
    Engine(cloud, stack="other").up("InstanceGroup", "gpus", zone=ZONE, adopt=True, **same)
    cloud.clear_requests()
    assert "another stack has adopted it" in command(f"host {verb} gpus 0 --yes", 1)
    assert writes(cloud) == []


def test_what_the_program_only_looks_up_is_shown_and_never_touched(engine, cloud, command):
    made = kit.node(Engine(cloud, stack="other"))
    engine.state["train"] = Saved("TpuNode", made.id, {}, engine.get("TpuNode", made.id))
    cloud.schedule_maintenance(made.id)
    assert command.json("status --check")[0]["running_chips"] == 16
    assert "the program only looks it up" in command("host maintain train --yes", 1)


def test_a_yes_counts_only_for_the_host_that_was_described(engine, cloud, command, answer):
    first, _ = vms(kit.gpus(engine))
    answer("y\n", meanwhile=lambda: cloud.remove(first))
    assert "changed while the question waited" in command("host recreate gpus 0", 1)
    assert "recreateInstances" not in verbs(cloud)


def test_a_yes_on_a_terminal_goes_ahead(engine, cloud, command, answer):
    kit.gpus(engine)
    slowly(cloud)
    answer("y\n")
    assert "was recreated" in command("host recreate gpus 0")


@pytest.mark.parametrize("line", ["maintain train", "recreate gpus 0", "report-faulty gpus 0"])
@pytest.mark.parametrize("fault", ["lose-reply", "operation-fails", "forget-operation"])
def test_the_machine_outranks_a_lost_reply_or_operation(engine, cloud, command, line, fault):
    cloud.schedule_maintenance((kit.node(engine) if "train" in line else kit.gpus(engine, **A4)).id)
    slowly(cloud)
    cloud.inject(Fault(fault, "POST", "perform|recreate|report"))
    # The emulator takes the reported VM down only well after it has failed the operation.
    fails = (line, fault) == ("report-faulty gpus 0", "operation-fails")
    text = command(f"host {line} --yes", int(fails))
    assert ("Internal error" in text) if fails else not kit.live(engine, line.split()[1]).short


def test_a_wait_that_ends_early_says_that_google_carries_on(engine, cloud, command):
    kit.gpus(engine, **A4)
    cloud.scenario = Scenario.instant()
    cloud.scenario.durations.host_repair = 86400
    assert "status: REPAIRING, while Google repairs the host\nGoogle carries on." in command(
        "host report-faulty gpus 0 --yes --timeout 5s", 1
    )
    assert "for maintenance (FAILURE_CUSTOMER_REPORTED)" in kit.live(engine, "gpus").reason
    assert command.json("host report-faulty gpus 1 --yes --no-wait")["state"] == "REQUESTED"
