import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from pulumi_hypercompute.emulator import Scenario
from tests.emulator.client import (
    COMPUTE,
    FLEX,
    GOOGLE,
    GROUPS,
    NO_REPAIR,
    REGIONAL,
    WORKLOAD,
    ZONE,
    Cloud,
    plain_group,
    policy,
    slice_group,
    template,
)

GROUP = f"{GROUPS}/g"
TEMPLATES = f"{REGIONAL}/instanceTemplates"
REQUESTS = f"{GROUP}/resizeRequests"


def instances(cloud, group=GROUP):
    return cloud.ok("POST", f"{group}/listManagedInstances").get("managedInstances", [])


def bulk_error(cloud):
    return cloud.read(GROUP)["status"]["bulkInstanceOperation"]["lastProgressCheck"]["error"]["errors"][0]


@pytest.fixture
def running(cloud):
    cloud.prepare_slice()
    cloud.run("POST", GROUPS, slice_group())
    return cloud


@pytest.fixture
def flex(cloud):
    cloud.run("POST", TEMPLATES, template("a4-highgpu-8g", scheduling=FLEX))
    cloud.run("POST", GROUPS, plain_group(0, **NO_REPAIR))
    return cloud


def test_the_operation_ends_then_the_group_is_stable_and_only_then_active(cloud):
    cloud.prepare_slice()
    operation = cloud.ok("POST", GROUPS, slice_group())
    assert {each["instanceStatus"] for each in instances(cloud)} == {"PENDING"}
    assert "is not ready" in cloud.refused("DELETE", GROUP)
    cloud.advance(1)
    assert cloud.poll(operation)["status"] == "DONE"
    assert cloud.poll(operation)["targetId"] == cloud.read(GROUP)["id"]
    assert cloud.read(GROUP)["status"]["currentInstanceStatuses"] == {"provisioning": 4}
    cloud.advance(3)
    status = cloud.read(GROUP)["status"]
    assert (status["isStable"], status["appliedAcceleratorTopologies"]) == (True, [{"state": "ACTIVATING"}])
    assert cloud.timeline("g", 1) == ["ACTIVATING", "ACTIVE"]


@pytest.mark.parametrize("seconds", [0, 21])
def test_a_uniform_scenario_takes_just_that_long(seconds):
    with Cloud(scenario=Scenario.uniform(seconds)) as cloud:
        cloud.prepare_slice()
        cloud.ok("POST", GROUPS, slice_group())
        cloud.advance(seconds - 0.01)
        assert cloud.states()["g"] == ("ACTIVATING" if seconds else "ACTIVE")
        cloud.advance(0.01)
        assert cloud.states()["g"] == "ACTIVE"


def test_references_on_any_host_or_by_id_read_back_as_googles(cloud):
    cloud.prepare_slice()
    by_id = f"{cloud.url}{TEMPLATES}/{cloud.read(f'{TEMPLATES}/t')['id']}"
    cloud.run("POST", GROUPS, slice_group(instanceTemplate=by_id))
    read = cloud.read(GROUP)
    assert read["instanceTemplate"] == f"{GOOGLE}/regions/us-east5/instanceTemplates/t"
    assert read["resourcePolicies"]["workloadPolicy"] == f"{GOOGLE}/regions/us-east5/resourcePolicies/w"
    assert cloud.read(by_id.removeprefix(cloud.url))["name"] == "t"


def test_vms_can_be_numbered_and_a_template_named_with_its_unique_id(cloud):
    cloud.prepare_slice()
    unique = f"{GOOGLE}/regions/us-east5/instanceTemplates/t?uniqueId={cloud.read(f'{TEMPLATES}/t')['id']}"
    cloud.run("POST", GROUPS, slice_group(baseInstanceName="w-###[9]", instanceTemplate=unique))
    assert [each["name"] for each in instances(cloud)] == ["w-009", "w-010", "w-011", "w-012"]


def test_vms_have_addresses_and_guest_attributes(running):
    paths = [
        each["instance"].replace(GOOGLE, COMPUTE)
        for each in sorted(instances(running), key=lambda e: e["name"])
    ]
    assert len({running.read(path)["networkInterfaces"][0]["networkIP"] for path in paths}) == 4
    running.set_guest_attribute("g", 2, "gate/chips", "4")
    assert running.read(f"{paths[2]}/getGuestAttributes?variableKey=gate/chips")["variableValue"] == "4"
    assert (
        running.read(f"{paths[2]}/getGuestAttributes?queryPath=gate/")["queryValue"]["items"][0]["key"]
        == "chips"
    )
    running.refused("GET", f"{paths[0]}/getGuestAttributes?queryPath=gate/", status=404)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (slice_group(3), "0 or 4"),
        (slice_group(targetSizePolicy={}), "require BULK mode"),
        (slice_group(instanceLifecyclePolicy={}), "DO_NOTHING"),
        (slice_group(resourcePolicies={"workloadPolicy": "w"}), "The URL is malformed."),
        (slice_group(name="G"), "Must be a match of regex"),
        (
            slice_group(versions=[{"instanceTemplate": "regions/us-east5/instanceTemplates/t"}] * 2),
            "only one",
        ),
    ],
)
def test_a_bad_slice_is_refused(cloud, body, words):
    cloud.prepare_slice()
    assert words in cloud.refused("POST", GROUPS, body)


@pytest.mark.parametrize(
    ("collection", "body", "words"),
    [
        ("resourcePolicies", policy("banana"), "AxB"),
        ("resourcePolicies", policy(type="HIGH_AVAILABILITY"), "HIGH_THROUGHPUT"),
        ("resourcePolicies", policy(maxTopologyDistance="BLOCK"), "together"),
        ("instanceTemplates", template(disks=[]), "boot disk"),
        ("instanceTemplates", template(scheduling={"onHostMaintenance": "MIGRATE"}), "live migration"),
        (
            "instanceTemplates",
            template(scheduling={"provisioningModel": "SPOT", "automaticRestart": True}),
            "Restart",
        ),
        ("instanceTemplates", template(scheduling={"provisioningModel": "FLEX_START"}), "604800"),
        ("instanceTemplates", template(scheduling={"provisioningModel": "RESERVATION_BOUND"}), "reservation"),
    ],
)
def test_a_bad_policy_or_template_is_refused(cloud, collection, body, words):
    assert words in cloud.refused("POST", f"{REGIONAL}/{collection}", body)


def test_a_slice_keeps_trying_through_a_stockout_and_a_quota(cloud):
    cloud.prepare_slice()
    cloud.stock_out(ZONE)
    assert "error" not in cloud.run("POST", GROUPS, slice_group())
    assert bulk_error(cloud)["code"] == "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"
    cloud.set_quota(ZONE, 12)
    cloud.restock(ZONE)
    assert bulk_error(cloud)["code"] == "QUOTA_EXCEEDED"
    assert "creation failed: Quota" in cloud.read(f"{GROUP}/listErrors")["items"][0]["error"]["message"]
    cloud.set_quota(ZONE, 16)
    assert cloud.timeline("g", 5) == ["ACTIVATING", "ACTIVE"]


def test_configuration_errors_show_on_each_vm_until_they_are_cured(cloud):
    affinity = {
        "consumeReservationType": "SPECIFIC_RESERVATION",
        "key": "k",
        "values": ["r/reservationBlocks/b"],
    }
    cloud.scenario.vm_errors = [{"group": "/g$", "code": "PERMISSIONS_ERROR"}]
    cloud.scenario.reservations = [{"name": "other", "zone": ZONE}]
    cloud.prepare_slice(reservationAffinity=affinity)
    cloud.run("POST", GROUPS, slice_group())
    assert [each["lastAttempt"]["errors"]["errors"][0]["code"] for each in instances(cloud)] == [
        "PERMISSIONS_ERROR"
    ] * 4
    cloud.scenario.vm_errors = []
    cloud.advance(10)
    assert "does not exist" in bulk_error(cloud)["message"]
    cloud.scenario.reservations = [{"name": "r", "zone": ZONE}]
    cloud.advance(10)
    assert cloud.states()["g"] == "ACTIVE"


def test_a_failed_slice_is_stable_and_heals_only_through_zero(running):
    running.fail_slice("g")
    running.advance(3600)
    status = running.read(GROUP)["status"]
    assert (status["isStable"], status["currentInstanceStatuses"]) == (True, {"terminated": 4})
    assert status["appliedAcceleratorTopologies"][0]["stateDetails"]["error"]["errors"]
    assert running.states()["g"] == "FAILED"
    running.ok("POST", f"{GROUP}/resize?size=0")
    assert running.timeline("g", 2) == ["DEACTIVATING", "INCOMPLETE"]
    running.run("POST", f"{GROUP}/resize?size=4")
    assert running.states()["g"] == "ACTIVE"


@pytest.mark.parametrize(
    ("state", "vms"), [("REACTIVATING", "repairing"), ("ACTIVE_DEGRADED", "running"), ("FAILED", "running")]
)
def test_a_topology_can_be_held_in_a_state(running, state, vms):
    running.set_topology_state("g", state)
    assert (running.states()["g"], running.read(GROUP)["status"]["currentInstanceStatuses"]) == (
        state,
        {vms: 4},
    )
    running.set_topology_state("g", "ACTIVE")
    assert running.states()["g"] == "ACTIVE"


def test_a_new_template_leaves_running_vms_alone_unless_the_slice_refuses_it(running):
    running.run("POST", TEMPLATES, template(name="t2"))
    patch, before = {"instanceTemplate": "regions/us-east5/instanceTemplates/t2"}, instances(running)
    running.scenario.slice_accepts_template = False
    assert "not supported" in running.refused("PATCH", GROUP, patch)
    running.scenario.slice_accepts_template, running.scenario.slice_accepts_patch = True, False
    assert "not supported" in running.refused("PATCH", GROUP, {"description": "d"})
    running.run("PATCH", GROUP, patch)
    assert instances(running) == before
    assert running.read(GROUP)["status"]["versionTarget"] == {"isReached": False}
    running.run("POST", f"{GROUP}/applyUpdatesToInstances", {"allInstances": True})
    assert running.read(GROUP)["status"]["versionTarget"] == {"isReached": True}


def test_a_patch_merges_clears_and_respects_the_fingerprint(running):
    stale = running.read(GROUP)["fingerprint"]
    config = {"allInstancesConfig": {"properties": {"labels": {"a": "1", "b": "2"}}}}
    running.run("PATCH", GROUP, {**config, "description": "d", "fingerprint": stale})
    running.refused("PATCH", GROUP, {"description": "e", "fingerprint": stale}, 412)
    running.run(
        "PATCH", GROUP, {"allInstancesConfig": {"properties": {"labels": {"a": None}}}, "description": None}
    )
    read = running.read(GROUP)
    assert (read["allInstancesConfig"]["properties"], "description" in read) == (
        {"labels": {"b": "2"}},
        False,
    )
    assert "cannot be changed" in running.refused("PATCH", GROUP, {"baseInstanceName": "other"})
    assert "workload policy" in running.refused("PATCH", GROUP, {"resourcePolicies": None})


@pytest.mark.parametrize("path", [f"{TEMPLATES}/t", f"{REGIONAL}/resourcePolicies/w"])
def test_what_is_in_use_cannot_be_deleted(running, path):
    assert "already being used by" in running.refused("DELETE", path)
    running.scenario.in_use_fails_in_operation = True
    assert running.run("DELETE", path)["error"]["errors"][0]["code"] == "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"
    running.run("DELETE", GROUP)
    running.run("DELETE", path)
    running.refused("GET", path, status=404)
    assert "items" not in running.read(f"{COMPUTE}/zones/{ZONE}/instances")


def test_a_regional_slice_goes_whole_to_a_zone_with_capacity(cloud):
    cloud.prepare_slice()
    groups = f"{REGIONAL}/instanceGroupManagers"
    assert "ANY_SINGLE_ZONE" in cloud.refused("POST", groups, slice_group())
    cloud.stock_out("us-east5-c")
    cloud.run("POST", groups, slice_group(distributionPolicy={"targetShape": "ANY_SINGLE_ZONE"}))
    assert {each["instance"].split("/")[-3] for each in instances(cloud, f"{groups}/g")} == {ZONE}
    listed = cloud.read(f"{COMPUTE}/aggregated/instanceGroupManagers")["items"]
    assert listed["regions/us-east5"]["instanceGroupManagers"][0]["name"] == "g"


@pytest.mark.parametrize(("shown", "state"), [(False, "STABLE"), (True, "ACTIVE")])
def test_a_gpu_block_fills_vm_by_vm_and_may_not_report_a_topology(cloud, shown, state):
    cloud.scenario.gpu_topology_status, cloud.scenario.machine_rules = shown, False
    cloud.prepare_slice("a4x-highgpu-4g", "1x72")
    assert "0 to 18" in cloud.refused("POST", GROUPS, plain_group(19, **WORKLOAD))
    cloud.set_capacity(ZONE, 40)
    cloud.run("POST", GROUPS, plain_group(18, **WORKLOAD))
    actions = cloud.read(GROUP)["currentActions"]
    assert (actions["none"], actions["creating"]) == (10, 8)
    cloud.set_capacity(ZONE, None)
    cloud.advance(60)
    assert cloud.states()["g"] == state


def test_a_plain_group_repairs_shrinks_and_follows_drift(cloud):
    cloud.run("POST", TEMPLATES, template("n2-standard-2"))
    cloud.run("POST", GROUPS, plain_group(3))
    cloud.preempt("g")
    assert cloud.timeline("g", 5) == ["CHANGING", "STABLE"]
    cloud.run("POST", f"{GROUP}/deleteInstances", {"instances": [instances(cloud)[0]["instance"]]})
    assert (cloud.read(GROUP)["targetSize"], len(instances(cloud))) == (2, 2)
    cloud.modify("g", {"targetSize": 5})
    ports = {"namedPorts": [{"name": "web", "port": 80}]}
    cloud.run("POST", f"{COMPUTE}/zones/{ZONE}/instanceGroups/g/setNamedPorts", ports)
    assert cloud.read(f"{COMPUTE}/zones/{ZONE}/instanceGroups/g")["size"] == 5
    assert cloud.read(GROUP)["namedPorts"] == ports["namedPorts"]


def test_a_resize_request_raises_the_size_and_the_run_limit_lowers_it(flex):
    flex.ok("POST", REQUESTS, {"name": "r", "resizeBy": 2, "requestedRunDuration": {"seconds": "900"}})
    assert flex.timeline("r", 5) == ["ACCEPTED", "SUCCEEDED"]
    assert [each["scheduling"]["terminationTimestamp"] for each in instances(flex)] == [
        "2027-01-15T08:17:05.000000Z"
    ] * 2
    flex.run("DELETE", f"{REQUESTS}/r")
    assert (flex.read(GROUP)["targetSize"], flex.objects()[-1].chips) == (2, 16)
    flex.advance(900)
    assert (flex.read(GROUP)["targetSize"], instances(flex)) == (0, [])


def test_a_queued_resize_request_must_be_cancelled(flex):
    flex.stock_out(ZONE)
    flex.run("POST", REQUESTS, {"name": "r", "instances": [{"name": "one"}]})
    assert (
        "Waiting for resources"
        in flex.read(f"{REQUESTS}/r")["status"]["lastAttempt"]["error"]["errors"][0]["message"]
    )
    assert "Cancel it first" in flex.refused("DELETE", f"{REQUESTS}/r")
    assert "accepted resize request" in flex.refused("POST", f"{GROUP}/resize?size=0")
    flex.run("POST", f"{REQUESTS}/r/cancel")
    assert (flex.read(REQUESTS)["items"][0]["state"], flex.read(GROUP)["targetSize"]) == ("CANCELLED", 0)
    flex.run("DELETE", GROUP)
    assert flex.states() == {"t": "READY"}


def test_a_configuration_error_fails_a_resize_request(flex):
    flex.scenario.vm_errors = [{"code": "IP_SPACE_EXHAUSTED"}]
    flex.run("POST", REQUESTS, {"name": "r", "resizeBy": 2})
    assert flex.read(f"{REQUESTS}/r")["status"]["error"]["errors"][0]["code"] == "IP_SPACE_EXHAUSTED"
    assert (flex.states()["r"], flex.read(GROUP)["targetSize"]) == ("FAILED", 0)


def test_a_slice_takes_no_resize_request(running):
    assert "with TPU is not allowed" in running.refused("POST", REQUESTS, {"name": "r", "resizeBy": 4})


def test_a_request_id_is_echoed_and_a_repeat_ignored(cloud):
    key = str(uuid.uuid4())
    first, second = (
        cloud.ok("POST", f"{COMPUTE}/global/instanceTemplates?requestId={key}", template()) for _ in "12"
    )
    assert first == second
    assert first["clientOperationId"] == key
    assert cloud.read(f"{COMPUTE}/global/operations?filter=targetId%3D{first['targetId']}")["items"] == [
        first
    ]


def wait_for_insert(cloud):
    name = cloud.ok("POST", TEMPLATES, template())["name"]
    return cloud.ok("POST", f"{REGIONAL}/operations/{name}/wait")["status"]


def test_wait_returns_at_once_on_a_manual_clock(cloud):
    assert wait_for_insert(cloud) == "RUNNING"


@pytest.mark.parametrize(("takes", "limit", "status"), [(0.05, 3600, "DONE"), (3600, 0.05, "RUNNING")])
def test_wait_on_a_real_clock_ends_with_the_operation_or_at_its_limit(takes, limit, status):
    with Cloud(clock=None, scenario=Scenario.uniform(takes, longest_wait=limit)) as cloud:
        assert wait_for_insert(cloud) == status


def test_wait_blocks_until_the_clock_is_advanced(monkeypatch):
    scenario, blocked = Scenario.uniform(3600, longest_wait=3600), Event()
    with ThreadPoolExecutor() as pool, Cloud(clock=None, scenario=scenario) as cloud:
        wait = cloud._service._lock.wait
        monkeypatch.setattr(cloud._service._lock, "wait", lambda seconds: blocked.set() or wait(seconds))
        status = pool.submit(wait_for_insert, cloud)
        assert blocked.wait(120)
        cloud.advance(3600)
        assert status.result() == "DONE"


def test_zone_image_and_autoscaler_lookups_are_served(cloud):
    assert cloud.read(f"{COMPUTE}/zones/{ZONE}?alt=json")["region"] == f"{GOOGLE}/regions/us-east5"
    assert f"{GOOGLE}/zones/{ZONE}" in cloud.read(REGIONAL)["zones"]
    assert cloud.read(f"{COMPUTE}/global/images/family/host")["family"] == "host"
    assert "items" not in cloud.read(f"{COMPUTE}/zones/{ZONE}/autoscalers")
    cloud.strict = False
    cloud.run(
        "POST", TEMPLATES, template(scheduling={"nodeAffinities": [None], "instanceTerminationAction": ""})
    )
    assert not {"nodeAffinities", "instanceTerminationAction"} & set(
        cloud.read(f"{TEMPLATES}/t")["properties"]["scheduling"]
    )


def test_only_a_dated_api_version_lists_round_a_zone_that_is_down(cloud):
    cloud.scenario.zones, path = {"us-west1-a": {"unreachable": True}}, f"{COMPUTE}/aggregated/instances"
    assert cloud.send("GET", path)[0] == 503
    dated = cloud.send("GET", path, headers={"X-Goog-Api-Version": "2026-11-01"})
    assert dated[1]["unreachables"] == ["zones/us-west1-a"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"updatePolicy": {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 3}}}, "must be equal to 0"),
        ({"updatePolicy": {"maxSurge": {"percent": 20}}}, "size at least 10"),
        ({"updatePolicy": {"maxSurge": {"fixed": 1}}}, "number of zones"),
        ({"statefulPolicy": {"preservedState": {"disks": {"other": {}}}}}, "does not define it"),
        ({"statefulPolicy": {"preservedState": {"internalIPs": {"nic0": {}}}}}, "redistribution turned off"),
        (
            {"instanceFlexibilityPolicy": {"instanceSelections": {"a": {"machineTypes": ["e2-medium"]}}}},
            "EVEN",
        ),
        ({"targetStoppedSize": 2000}, "at most 2000"),
        ({"namedPorts": [{"name": "http", "port": 0}]}, "1 to 65535"),
    ],
)
def test_a_regional_groups_policies_are_checked(cloud, fields, said):
    cloud.prepare_slice("ct6e-standard-4t", "4x4")
    assert said in cloud.refused(
        "POST", f"{COMPUTE}/regions/us-east5/instanceGroupManagers", plain_group(1, **fields)
    )
