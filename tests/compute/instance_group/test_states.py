"""What a group waits for, what it makes of each state, and what is no drift."""

import pytest

from pulumi_hypercompute.compute.shared.api import Compute
from pulumi_hypercompute.emulator import Fault
from pulumi_hypercompute.emulator.scenario import Reservation, VmError
from tests.compute.kit import COS, FLEX, H100, REGION, ZONE
from tests.support.engine import Failed

DO_NOTHING = {"instance_lifecycle_policy": {"default_action_on_failure": "DO_NOTHING"}}


def test_a_slice_is_not_created_until_its_topology_is_active(program, cloud):
    cloud.scenario.durations.group_create = 100
    made = program.group()
    assert "ACTIVATING" in made.text
    assert [row.state for row in cloud.objects() if row.kind == "group"] == ["ACTIVE"]
    assert len(made.outputs["worker_ips"]) == 2


def test_waiting_reads_little_but_the_group(program, cloud):
    cloud.scenario.durations.group_create = 120
    parts = program.parts()
    cloud.clear_requests()
    made = program.up("InstanceGroup", "group", **parts)
    others = [sent for sent in cloud.requests if not sent.path.endswith(made.id)]
    assert len(others) <= 7
    assert len(cloud.requests) - len(others) <= 120 / 1.5 + 6


@pytest.mark.parametrize(
    ("state", "plan", "said"),
    [
        ("ACTIVE_DEGRADED", "same", "ACTIVE_DEGRADED: usable, but slower. INTERNAL_ERROR: link 7"),
        ("REACTIVATING", "same", "Google is restoring it"),
        ("INCOMPLETE", "same", ""),
        ("ACTIVATING", "same", ""),
        ("DEACTIVATING", "same", ""),
        ("FAILED", "replace", ""),
    ],
)
def test_each_topology_state_after_a_refresh(program, cloud, engine, state, plan, said):
    made = program.group()
    cloud.set_topology_state(made.id, state, "link 7")
    engine.refresh()
    assert said in engine.text
    outputs = engine.outputs("group")
    assert (outputs["topology_state"], outputs["topology_error"]) == (state, "INTERNAL_ERROR: link 7")
    assert outputs["topology_error_time"]
    assert program.preview("group").op == plan


def test_an_update_waits_out_a_repair_and_accepts_a_degraded_slice(program, cloud, engine):
    made = program.group()
    cloud.set_topology_state(made.id, "REACTIVATING")
    engine.timeouts = {"update": 10}
    with pytest.raises(Failed, match="with this status: REACTIVATING"):
        program.edit("group", description="new")
    cloud.set_topology_state(made.id, "ACTIVE_DEGRADED")
    assert "usable, but slower" in program.edit("group").text


def test_a_preempted_slice_is_replaced_or_can_be_parked(program, cloud, engine):
    made = program.group(target_size=2)
    cloud.preempt(made.id)
    engine.refresh()
    replaced = program.edit("group")
    assert (replaced.op, replaced.outputs["topology_state"]) == ("replace", "ACTIVE")
    assert "replaced because it is dead (FAILED" in replaced.text
    assert "running chips" not in replaced.text
    cloud.preempt(made.id)
    engine.refresh()
    assert program.edit("group", desired_state="stopped").op == "update"
    program.settle_and_destroy()


def test_a_slice_is_parked_and_brought_back(program):
    program.slice(zone=ZONE, accelerator_type="v6e-16")
    number = program.live("pod")["id"]
    parked = program.slice(zone=ZONE, accelerator_type="v6e-16", desired_state="stopped")["pod"]
    assert "releases 16 running chips" in parked.text
    assert (parked.outputs["topology_state"], parked.outputs["instances"]) == ("INCOMPLETE", [])
    assert program.is_settled()
    back = program.slice(zone=ZONE, accelerator_type="v6e-16")["pod"].outputs
    assert (back["topology_state"], len(back["worker_ips"])) == ("ACTIVE", 4)
    assert program.live("pod")["id"] == number


@pytest.mark.parametrize("topology", ["2x4", None])
@pytest.mark.parametrize(
    ("shortage", "said"), [("stock", "out of stock: ZONE_"), ("quota", "out of quota: QUOTA_")]
)
def test_a_shortage_is_shown_and_waited_out(program, cloud, engine, topology, shortage, said):
    cloud.stock_out(ZONE) if shortage == "stock" else cloud.set_quota(ZONE, 0)
    engine.timeouts = {"create": 12}
    with pytest.raises(Failed, match=f"(?s){said}.*still trying.*may be billing at any time"):
        program.group(topology, target_size=2)
    assert said in engine.text
    assert said in engine.outputs("group")["last_error"]
    cloud.restock(ZONE)
    cloud.set_quota(ZONE, None)
    assert len(program.edit("group").outputs["worker_ips"]) == 2


def test_a_queued_slice_returns_at_once_and_can_give_up_its_place(program, cloud):
    cloud.stock_out(ZONE)
    made = program.group(target_size=2, wait_until="queued")
    assert (made.outputs["topology_state"], made.outputs["worker_ips"]) == ("ACTIVATING", [])
    assert program.is_settled()
    assert "gives up its place in the queue" in program.preview("group", zone="us-east5-a").text
    assert program.edit("group", desired_state="stopped").outputs["instances"] == []


@pytest.mark.parametrize("topology", ["2x4", None])
@pytest.mark.parametrize("wait_until", ["ready", "queued"])
def test_a_configuration_error_fails_at_once_in_the_vms_own_words(
    program, cloud, engine, topology, wait_until
):
    cloud.scenario.vm_errors = [VmError(code="IP_SPACE_EXHAUSTED", message="No room in subnet-7.")]
    began = cloud.clock.now()
    with pytest.raises(Failed, match=r"IP_SPACE_EXHAUSTED: No room in subnet-7\."):
        program.group(topology, target_size=2, wait_until=wait_until)
    assert cloud.clock.now() - began < 15
    engine.destroy()
    assert cloud.objects() == []


def test_a_missing_reservation_is_cured_by_an_edit(program, cloud):
    cloud.scenario.reservations = [Reservation(name="pool", zone=ZONE)]
    with pytest.raises(Failed, match="Specified reservation 'typo' does not exist"):
        program.group("2x4", {"reservation": "typo"})
    mended = program.up("InstanceTemplate", "mended", machine_type="ct6e-standard-4t", reservation="pool")
    cured = program.edit("group", instance_template=mended.id)
    assert (cured.op, cured.outputs["topology_state"]) == ("update", "ACTIVE")


def test_unwired_chips_are_not_waited_for(program):
    parts = program.parts(None, machine_type="tpu7x-standard-4t")
    cube = {"accelerator_topology": "4x4x4", "accelerator_topology_mode": "PROVISION_ONLY"}
    policy = program.up("WorkloadPolicy", "policy", region=REGION, **cube)
    made = program.up("InstanceGroup", "group", **parts, resource_policies={"workload_policy": policy.id})
    assert (made.outputs["topology_state"], len(made.outputs["worker_ips"])) == ("INCOMPLETE", 16)


@pytest.mark.parametrize(("policy", "plan"), [({}, "same"), (DO_NOTHING, "replace")])
def test_dead_vms_plan_a_replacement_only_where_nothing_repairs_them(program, cloud, engine, policy, plan):
    cloud.preempt(program.group(None, H100, target_size=1, **policy).id)
    engine.refresh()
    assert program.preview("group").op == plan


def test_a_run_limit_is_no_drift_and_the_slice_can_be_asked_for_again(program, cloud, engine):
    arguments = {
        "zone": ZONE,
        "accelerator_type": "v6e-16",
        "capacity": "flex-start",
        "max_run_duration": "1h",
    }
    assert program.slice(**arguments)["pod"].outputs["instances"][0]["termination_time"]
    cloud.advance(4000)
    engine.refresh()
    assert "The group has 0 of 4 VMs, as their run limit ends them" in engine.text
    assert program.is_settled()
    assert program.slice(**arguments, labels={"a": "b"})["pod"].outputs["current_size"] == 0
    program.slice(**arguments, desired_state="stopped")
    assert len(program.slice(**arguments)["pod"].outputs["worker_ips"]) == 4


def test_a_size_that_somebody_moved_is_drift_unless_the_program_leaves_it_open(program, cloud):
    made = program.group(None, H100, target_size=2)
    cloud.modify(made.id, {"targetSize": 3})
    assert not program.is_settled()
    assert program.edit("group").outputs["current_size"] == 2
    assert program.edit("group", target_size=None).outputs["current_size"] == 2
    cloud.modify(made.id, {"targetSize": 3})
    assert program.is_settled()


@pytest.mark.parametrize("size", [None, 0])
def test_a_size_that_a_request_moved_is_no_drift(program, cloud, engine, size):
    group = program.group(None, FLEX, target_size=size)
    program.up("ResizeRequest", "request", instance_group_manager=group.id, resize_by=2)
    assert program.is_settled()
    assert "its VMs stay running and billing" in program.preview("request", resize_by=3).text
    engine.destroy("request")
    del program.declared["request"]
    assert program.is_settled()
    assert program.edit("group", description="new").outputs["current_size"] == 2
    cloud.advance(5 * 3600)
    program.settle_and_destroy()


def test_a_queued_resize_request_holds_up_neither_its_group_nor_a_destroy(program, cloud):
    group = program.group(None, FLEX)
    cloud.stock_out(ZONE)
    program.up("ResizeRequest", "request", instance_group_manager=group.id, resize_by=2, wait_until="queued")
    assert program.edit("group", description="new").outputs["current_size"] == 2
    cloud.advance(60)
    assert program.is_settled()
    assert "out of stock" in program.engine.outputs("request")["last_error"]
    program.settle_and_destroy()
    assert ("POST", "cancel") in program.changes()


def test_a_failed_request_says_why_and_is_replaced(program, cloud):
    group = program.group(None, FLEX)
    cloud.scenario.vm_errors = [VmError(code="PERMISSIONS_ERROR", message="May not use the image.")]
    with pytest.raises(Failed, match=r"FAILED .*May not use the image"):
        program.up("ResizeRequest", "request", instance_group_manager=group.id, resize_by=1)
    cloud.scenario.vm_errors = []
    again = program.edit("request")
    assert (again.op, again.outputs["state"]) == ("replace", "SUCCEEDED")


@pytest.mark.parametrize(
    ("template", "said"), [({}, "no resize requests for ct6e"), (H100, "that repairs its VMs")]
)
def test_a_request_is_refused_where_google_takes_none(program, template, said):
    group = program.group(None, template)
    with pytest.raises(Failed, match=said):
        program.up("ResizeRequest", "request", instance_group_manager=group.id, resize_by=1)
    assert "request" not in program.engine.state


def test_addresses_are_complete_and_in_order_without_lists_and_over_pages(program, cloud, engine):
    made = program.group(None, H100, target_size=11, base_instance_name="w-#").outputs
    assert [vm["name"] for vm in made["instances"]] == [f"w-{number}" for number in range(1, 12)]
    cloud.modify(made["name"], {"listManagedInstancesResults": "PAGINATED"})
    for switch, value in (("page_size", 4), ("list_denied", True)):
        setattr(cloud.scenario, switch, value)
        engine.refresh()
        assert engine.outputs("group")["worker_ips"] == made["worker_ips"]
    assert len(set(made["worker_ips"])) == 11


def test_a_template_that_may_not_be_read_plans_nothing(program, cloud, engine):
    program.slice(zone=ZONE, accelerator_type="v6e-16", reservation="pool")
    del engine.state["pod-template"], engine.state["pod-policy"]
    cloud.inject(Fault("permission", "GET", "instanceTemplates|resourcePolicies", times=None))
    engine.refresh()
    assert program.preview("pod").op == "same"
    engine.destroy()
    assert {row.kind for row in cloud.objects()} == {"policy", "template"}


def test_an_error_that_google_does_not_document_as_transient_is_not_waited_out(program, cloud):
    cloud.scenario.vm_errors = [VmError(code="RESOURCE_ALREADY_EXISTS", message="The disk exists.")]
    with pytest.raises(Failed, match=r"cannot create its VMs\. RESOURCE_ALREADY_EXISTS: The disk exists"):
        program.group(None, H100, target_size=1)


@pytest.mark.parametrize(("kind", "said"), [("412", "trustedImageProjects"), ("quota", "globally")])
def test_a_lasting_refusal_is_sent_once(program, cloud, kind, said):
    program.group(None, H100, target_size=1)
    cloud.inject(Fault(kind, "POST", "/resize$", times=None))
    with pytest.raises(Failed, match=said):
        program.edit("group", target_size=2)
    assert sum(sent.path.endswith("/resize") for sent in cloud.requests) == 1


@pytest.mark.parametrize(("empty", "addresses"), [(1, 2), (99, 0)])
def test_an_empty_list_of_vms_is_no_proof_of_death(program, engine, monkeypatch, empty, addresses):
    program.group()
    listed, calls = Compute.managed_instances, iter(range(99))
    monkeypatch.setattr(
        Compute, "managed_instances", lambda *args: [] if next(calls) < empty else listed(*args)
    )
    engine.refresh()
    assert (program.preview("group").op, len(engine.outputs("group")["worker_ips"])) == ("same", addresses)


def test_a_refresh_says_how_many_vms_run(program, cloud, engine):
    made = program.group(None, H100, target_size=2, **DO_NOTHING)
    cloud.remove(made.outputs["instances"][0]["id"])
    engine.refresh()
    assert "1 of 2 VMs" in engine.text


@pytest.mark.parametrize("moved_by", ["request", "run limit"])
def test_resuming_an_update_leaves_a_size_that_moved_by_design(program, cloud, engine, moved_by):
    group = program.group(None, FLEX, target_size=0 if moved_by == "request" else 2)
    if moved_by == "request":
        program.up("ResizeRequest", "request", instance_group_manager=group.id, resize_by=2)
    else:
        cloud.advance(5 * 3600)
    size, engine.timeouts = program.live()["targetSize"], {"update": 3}
    cloud.scenario.durations.group_update = 10
    with pytest.raises(Failed, match="Gave up"):
        program.edit("group", description="new", standby_policy={"initial_delay_sec": 1})
    engine.timeouts = {}
    assert program.edit("group").op == "update"
    assert program.live()["targetSize"] == size
    assert program.is_settled()


def test_a_regional_group_with_a_placement_policy_keeps_to_one_zone_and_repairs_nothing(program):
    policy = program.up("WorkloadPolicy", "near", region=REGION, max_topology_distance="BLOCK").id
    where = {"zone": None, "region": REGION, "resource_policies": {"workload_policy": policy}}
    made = program.group(None, H100 | {"capacity": "spot"}, target_size=2, **where).outputs
    assert made["distribution_policy_target_shape"] == "ANY_SINGLE_ZONE"
    assert made["instance_lifecycle_policy"]["default_action_on_failure"] == "DO_NOTHING"


def test_on_demand_gpus_with_a_workload_policy_are_warned_about_and_refused(program, engine):
    policy = {"workload_policy": program.up("WorkloadPolicy", "near", region=REGION).id}
    with pytest.raises(Failed, match="takes no workload policy with this provisioning model"):
        program.group(None, H100, resource_policies=policy)
    assert 'a workload policy only as "' in engine.text


@pytest.mark.parametrize(
    ("template", "settings", "said"),
    [
        ({"machine_type": "a4-highgpu-8g", "disks": COS}, {}, "does not support provisioning model STANDARD"),
        ({"machine_type": "tpu7x-standard-4t", "capacity": "spot"}, {"allowlists": True}, "allowlist"),
        (
            {"reservation": "plain"},
            {"reservations": [Reservation(name="plain", zone=ZONE, dense=False)]},
            "does not support provisioning model RESERVATION_BOUND",
        ),
    ],
)
def test_capacity_that_google_does_not_offer_fails_in_the_emulator(program, cloud, template, settings, said):
    for key, value in settings.items():
        setattr(cloud.scenario, key, value)
    with pytest.raises(Failed, match=said):
        program.group(None, template, target_size=1)


def test_a_group_past_the_default_limit_is_listed_in_pages(program, cloud):
    cloud.stock_out(ZONE)
    program.group(None, H100, target_size=0, wait_until="queued")
    assert program.edit("group", target_size=1001).outputs["list_managed_instances_results"] == "PAGINATED"


def test_reads_and_writes_name_the_same_api_version(program, cloud):
    program.group(None, H100, target_size=1)
    assert len({sent.headers["X-Goog-Api-Version"] for sent in cloud.requests}) == 1


def test_a_replacement_that_cannot_be_created_deletes_nothing(program, engine):
    program.group(None, H100, target_size=1)
    number = program.live()["id"]
    engine.begin()
    engine.runtime.run["deploying"] = 1
    with pytest.raises(Failed, match="typo does not exist"):
        engine.apply("InstanceGroup", "group", zone=ZONE, instance_template="typo", base_instance_name="b")
    assert program.live()["id"] == number


def test_a_resize_request_past_the_groups_limit_is_refused_in_preview(engine):
    with pytest.raises(Failed, match="holds 1000 VMs by default"):
        engine.preview("ResizeRequest", "r", instance_group_manager="g", zone=ZONE, resize_by=1001)
