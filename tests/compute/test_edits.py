"""What changes in place, what replaces, and what is no change at all."""

import pytest

from pulumi_hypercompute.emulator import Fault
from tests.compute.kit import COS, H100, REGION, ZONE, Program
from tests.support.engine import UNKNOWN, Engine, Failed

SLICE = {"zone": ZONE, "accelerator_type": "v6e-16"}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (
            {
                "startup_script": "echo",
                "labels": {"a": "b"},
                "tags": ["ssh"],
                "boot_disk": {"disk_size_gb": 500},
            },
            "update",
        ),
        ({"capacity": "spot"}, "replace"),
        ({"reservation": "pool"}, "replace"),
        ({"zone": "us-east1-d"}, "replace"),
        ({"zone": None, "region": REGION, "distribution_policy_zones": [ZONE]}, "replace"),
        ({"accelerator_type": "v6e-32"}, "replace"),
        ({"accelerator_type": "v6e-4"}, "replace"),
    ],
    ids=str,
)
def test_a_slice_is_replaced_only_for_its_shape_zone_or_capacity(program, cloud, engine, edit, expected):
    before = program.slice(**SLICE)["pod"].outputs
    steps = program.slice(**SLICE | edit)
    for name in engine.state.keys() - steps.keys():
        engine.destroy(name)
        del program.declared[name]
    assert steps["pod"].op == expected
    assert (steps["pod"].outputs["worker_ips"] == before["worker_ips"]) == (expected == "update")
    assert ("releases 16 running chips" in steps["pod"].text) == (expected == "replace")
    assert ("Running VMs are left alone" in steps["pod"].text) == (expected == "update")
    assert {row.name for row in cloud.objects()} == {step.id for step in steps.values()}
    assert {sent.status for sent in cloud.requests} <= {200, 404}
    program.settle_and_destroy()


def test_a_parked_single_host_is_replaced_to_become_a_slice(program):
    program.slice(zone=ZONE, accelerator_type="v6e-4", desired_state="stopped")
    assert program.slice(**SLICE)["pod"].op == "replace"


def test_a_slice_that_refuses_a_template_is_left_running_and_offered_a_replacement(program, cloud):
    cloud.scenario.slice_accepts_template = False
    before = program.slice(**SLICE)["pod"].outputs
    with pytest.raises(Failed, match=r"(?s)is not supported.*left alone.*pulumi up --replace"):
        program.slice(**SLICE, startup_script="echo")
    assert program.slice(**SLICE)["pod"].outputs["worker_ips"] == before["worker_ips"]
    program.settle_and_destroy()


@pytest.mark.parametrize("accepted", [True, False])
def test_a_slice_is_resumed_and_adopted_whether_or_not_it_takes_a_new_owner_tag(program, cloud, accepted):
    cloud.scenario.slice_accepts_patch = accepted
    first = program.group(name="pod", target_size=2).outputs
    arguments = program.declared["group"][1]
    del program.engine.state["group"]
    assert "Resuming" in program.edit("group").text
    heir = Program(Engine(cloud, stack="heir"))
    adopted = heir.up("InstanceGroup", "group", **arguments, adopt=True)
    assert adopted.outputs["worker_ips"] == first["worker_ips"]
    assert ("can still delete it" in adopted.text) == (not accepted)
    assert heir.is_settled()
    assert heir.edit("group", desired_state="stopped").outputs["current_size"] == 0
    if not accepted:
        with pytest.raises(Failed, match="--replace"):
            heir.edit("group", description="new")
    heir.engine.destroy()
    assert {row.kind for row in cloud.objects()} == {"policy", "template"}


def test_a_slice_uses_and_spares_a_policy_that_somebody_else_owns(program, cloud):
    theirs = (
        Engine(cloud, stack="other").up("WorkloadPolicy", "p", region=REGION, accelerator_topology="4x4").id
    )
    with pytest.raises(Failed, match='topology = "4x8": the policy says 4x4'):
        program.slice(zone=ZONE, accelerator_type="v6e-32", workload_policy=theirs)
    program.slice(**SLICE, workload_policy=theirs)
    program.settle_and_destroy(theirs)


def test_settings_are_patched_and_those_that_are_dropped_are_cleared(program, cloud):
    made = program.group(None, H100, zone=None, region=REGION, target_size=1)
    before = program.live()
    settings = {
        "description": "mine",
        "distribution_policy_target_shape": "ANY",
        "instance_lifecycle_policy": {
            "force_update_on_repair": "YES",
            "on_failed_health_check": "DO_NOTHING",
        },
        "update_policy": {
            "minimal_action": "RESTART",
            "replacement_method": "RECREATE",
            "max_surge_fixed": 0,
        },
        "auto_healing_policies": {"health_check": "alive", "initial_delay_sec": 300},
        "all_instances_config": {"labels": {"a": "b"}, "metadata": {"c": "d"}},
    }
    assert program.edit("group", **settings).op == "update"
    assert program.live()["updatePolicy"]["maxSurge"]["fixed"] == 0
    assert program.live()["autoHealingPolicies"][0]["initialDelaySec"] == 300
    cloud.modify(made.id, {"allInstancesConfig": {"properties": {"labels": {"theirs": "x"}}}})
    assert program.is_settled()
    assert (
        program.edit("group", **dict.fromkeys(settings)).outputs["worker_ips"] == made.outputs["worker_ips"]
    )
    after = program.live()
    assert after.pop("status")["allInstancesConfig"] == {"effective": False}
    del before["status"]
    assert after.pop("allInstancesConfig")["properties"]["labels"] == {"theirs": "x"}
    assert {key: value for key, value in after.items() if value} | {"fingerprint": 0} == {
        key: value for key, value in before.items() if value
    } | {"fingerprint": 0}
    program.settle_and_destroy()


def test_dropping_what_a_slice_needs_anyway_asks_nothing_of_google(program, cloud):
    needed = {
        "target_size": 2,
        "target_size_policies": [{"mode": "BULK"}],
        "instance_lifecycle_policy": {"default_action_on_failure": "DO_NOTHING"},
        "distribution_policy_target_shape": "ANY_SINGLE_ZONE",
        "update_policy": {"instance_redistribution_type": "NONE"},
        "machine_type": "ct6e-standard-4t",
        "topology": "2x4",
    }
    program.group(zone=None, region=REGION, **needed)
    cloud.clear_requests()
    assert program.edit("group", **dict.fromkeys(needed)).op != "replace"
    assert program.changes() == []
    program.settle_and_destroy()


@pytest.mark.parametrize(("kind", "renewed"), [("OPPORTUNISTIC", False), ("PROACTIVE", True)])
def test_a_plain_group_takes_another_machine_type_in_place(program, kind, renewed):
    program.group(None, H100, target_size=1, machine_type="a3-highgpu-8g", update_policy={"type": kind})
    bigger = program.up("InstanceTemplate", "bigger", machine_type="a3-megagpu-8g", disks=COS).id
    step = program.edit("group", instance_template=bigger, machine_type="a3-megagpu-8g")
    assert (step.op, "releases 8 running chips" in step.text) == ("update", renewed)
    assert (step.outputs["instances"][0]["instance_template"] == bigger) == renewed
    assert program.is_settled()


def test_an_adoption_does_not_delete_vms(program, cloud):
    program.group(None, H100, name="fleet", target_size=2)
    arguments = program.declared["group"][1] | {"adopt": True, "target_size": 1}
    with pytest.raises(Failed, match="Shrinking the group deletes 1 VM"):
        Engine(cloud, stack="heir").up("InstanceGroup", "group", **arguments)
    assert program.live()["targetSize"] == 2


def test_an_unknown_template_is_an_update_and_an_unknown_policy_may_replace(program):
    program.group()
    assert program.preview("group", instance_template=UNKNOWN).op == "update"
    assert "may be replaced" in program.preview("group", resource_policies={"workload_policy": UNKNOWN}).text


def test_the_apis_spelling_of_a_template_asks_nothing_of_google(program, cloud):
    ours = {"reservation": "pool", "max_run_duration": "1h", "metadata_startup_script": "echo"}
    program.up("InstanceTemplate", "template", machine_type="ct6e-standard-4t", **ours)
    assert program.preview("template", max_run_duration="3600s", capacity="RESERVATION_BOUND").op == "same"
    cloud.clear_requests()
    theirs = {
        "scheduling": {"provisioning_model": "RESERVATION_BOUND", "max_run_duration": {"seconds": 3600}},
        "reservation_affinity": {
            "type": "SPECIFIC_RESERVATION",
            "specific_reservation": {"values": ["projects/demo/zones/us-east5-b/reservations/pool"]},
        },
        "metadata": {"startup-script": "echo"},
    }
    assert program.edit("template", **dict.fromkeys(ours), **theirs).op == "update"
    assert program.changes() == []
    assert program.preview("template", metadata={"startup-script": "other"}).op == "replace"
    assert program.preview("template", scheduling={"provisioning_model": "RESERVATION_BOUND"}).op == "replace"
    program.settle_and_destroy()


def test_the_label_that_another_tool_adds_does_not_stop_an_adoption(program, cloud):
    made = program.up("InstanceTemplate", "template", name="theirs", **H100)
    cloud.modify(made.id, {"properties": {"labels": {"goog-terraform-provisioned": "true"}}})
    heir = Program(Engine(cloud, stack="heir"))
    assert heir.up("InstanceTemplate", "template", name="theirs", adopt=True, **H100).id == made.id
    heir.settle_and_destroy()


def test_a_lost_reply_is_repeated_under_the_same_request_id(program, cloud):
    cloud.inject(Fault("lose-reply", "POST", "instanceGroupManagers$"))
    program.group()
    posts = [sent for sent in cloud.requests if "requestId" in sent.query]
    inserts = [sent.query["requestId"] for sent in posts if sent.path.endswith("Managers")]
    assert (len(inserts), len(set(inserts))) == (2, 1)
    assert len({sent.query["requestId"] for sent in posts}) == 3


@pytest.mark.parametrize("kind", ["InstanceTemplate", "InstanceGroup"])
def test_an_object_that_is_being_deleted_is_waited_out_though_it_shows_no_state(program, cloud, engine, kind):
    cloud.scenario.durations.template = cloud.scenario.durations.group_delete = 8
    arguments = {"name": "it"} | (H100 if kind == "InstanceTemplate" else program.parts(None, **H100))
    other = Engine(cloud, stack="other")
    number = cloud.get(other.up(kind, "it", **arguments).id)["id"]
    other.timeouts = {"delete": 1}
    with pytest.raises(Failed):
        other.destroy()
    assert cloud.get(engine.up(kind, "it", **arguments).id)["id"] != number


@pytest.mark.parametrize(
    "spellings", [("projects/demo/reservations/q3", "q3"), ("q3", "projects/demo/reservations/q3")]
)
def test_respelling_a_reservation_keeps_the_slice(program, spellings):
    steps = [program.slice(zone=ZONE, accelerator_type="v6e-16", reservation=name) for name in spellings]
    assert steps[1]["pod"].op != "replace"
