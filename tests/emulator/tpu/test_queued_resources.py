import uuid

import pytest

from tests.emulator.client import ALPHA, TPU, ZONE, node, queued

CREATE = f"{TPU}/queuedResources?queuedResourceId=q"
QUEUE = f"{TPU}/queuedResources/q"


def test_the_operation_ends_long_before_the_queued_resource_is_active(cloud):
    operation = cloud.ok("POST", CREATE, queued({"multisliceParams": {"nodeCount": 2}}, spot={}))
    assert cloud.timeline("q", 6) == ["CREATING", "WAITING_FOR_RESOURCES", "PROVISIONING", "ACTIVE"]
    assert cloud.poll(operation)["response"]["state"] == {"state": "WAITING_FOR_RESOURCES"}
    made = cloud.read(f"{TPU}/nodes/q-1")
    assert (made["state"], made["multisliceNode"], made["schedulingConfig"]) == (
        "READY",
        True,
        {"spot": True},
    )
    parent = cloud.read(QUEUE)["tpu"]["nodeSpec"][0]["parent"]
    assert parent.split("/")[1].isdigit()
    assert cloud.read(f"/v2/{made['queuedResource']}")["name"] == QUEUE.removeprefix("/v2/")


def test_queued_resources_are_provisioned_in_order_as_capacity_comes_free(cloud):
    cloud.set_capacity(ZONE, 4)
    cloud.run("POST", f"{TPU}/nodes?nodeId=a", node())
    cloud.run("POST", CREATE, queued())
    cloud.run("POST", f"{CREATE}2", queued({"nodeId": "m"}))
    cloud.run("DELETE", f"{TPU}/nodes/a")
    assert cloud.states() == {"n": "READY", "q": "ACTIVE", "q2": "WAITING_FOR_RESOURCES"}


def test_an_expired_queued_resource_fails_and_still_holds_quota(cloud):
    cloud.stock_out(ZONE)
    cloud.set_quota(ZONE, 4)
    cloud.run("POST", CREATE, queued(queueingPolicy={"validUntilDuration": "3600.000s"}))
    cloud.advance(3600)
    cloud.restock(ZONE)
    assert cloud.read(QUEUE)["state"]["failedData"]["error"]["code"] == 4
    cloud.refused("POST", f"{TPU}/nodes?nodeId=a", node(), 429)
    cloud.run("DELETE", QUEUE)
    cloud.ok("POST", f"{TPU}/nodes?nodeId=a", node())


def test_a_queued_resource_waits_for_its_valid_after_time(cloud):
    cloud.run("POST", CREATE, queued(queueingPolicy={"validAfterTime": "2027-01-15T10:00:00+01:00"}))
    assert cloud.read(QUEUE)["queueingPolicy"] == {"validAfterTime": "2027-01-15T09:00:00Z"}
    assert cloud.states() == {"q": "WAITING_FOR_RESOURCES"}
    cloud.advance(3600)
    assert cloud.states()["q"] == "ACTIVE"


def test_an_active_queued_resource_is_deleted_only_by_force(cloud):
    cloud.run("POST", CREATE, queued())
    assert "not supported when state is ACTIVE" in cloud.run("DELETE", QUEUE)["error"]["message"]
    assert "error" not in cloud.run("DELETE", f"{QUEUE}?force=true")
    assert cloud.objects() == []


@pytest.mark.parametrize(("allowed", "left"), [(False, {"n": "READY", "q": "ACTIVE"}), (True, {})])
def test_force_while_provisioning_is_a_switch(cloud, allowed, left):
    cloud.scenario.force_delete_while_provisioning = allowed
    cloud.ok("POST", CREATE, queued())
    cloud.advance(3)
    cloud.run("DELETE", f"{QUEUE}?force=true")
    assert cloud.states() == left


@pytest.mark.parametrize("initiator", ["USER", "SERVICE"])
def test_losing_a_node_suspends_the_queued_resource(cloud, initiator):
    cloud.run("POST", CREATE, queued({"multisliceParams": {"nodeCount": 2}}))
    cloud.preempt("q-0") if initiator == "SERVICE" else cloud.ok("DELETE", f"{TPU}/nodes/q-0")
    assert cloud.timeline("q", 3) == ["SUSPENDING", "SUSPENDED"]
    assert (cloud.read(QUEUE)["state"]["stateInitiator"], cloud.read(f"{TPU}/nodes")) == (initiator, {})
    assert cloud.run("POST", f"{QUEUE}:reset", {})["error"]["code"] == 9


def test_flex_start_is_only_in_the_alpha_and_ends_with_its_run(cloud):
    body = queued({"multiNodeParams": {"nodeCount": 2}}, provisioningModel="FLEX_START")
    body["runDuration"] = {"maxRunDuration": "600s"}
    assert "Unknown name" in cloud.refused("POST", CREATE, body)
    cloud.run("POST", f"{ALPHA}/queuedResources?queuedResourceId=q", body)
    assert cloud.read(f"{ALPHA}/queuedResources/q")["provisioningModel"] == "FLEX_START"
    assert "terminationTimestamp" in cloud.read(f"{ALPHA}/nodes/q-0")["schedulingConfig"]
    seen_by_v2 = cloud.read(QUEUE)
    assert "runDuration" not in seen_by_v2
    assert seen_by_v2["tpu"]["nodeSpec"][0]["multisliceParams"] == {"nodeCount": 2}
    cloud.advance(600)
    assert cloud.states() == {"q": "SUSPENDED"}


def test_a_request_id_makes_a_create_idempotent(cloud):
    path = f"{CREATE}&requestId={uuid.uuid4()}"
    assert cloud.ok("POST", path, queued())["name"] == cloud.ok("POST", path, queued())["name"]
    cloud.refused("POST", CREATE, queued(), 409)
    assert "UUID" in cloud.refused("POST", f"{CREATE}&requestId=1", queued())


def test_a_new_queued_resource_can_answer_404_at_first(cloud):
    cloud.scenario.queue_visible_after = 5
    cloud.ok("POST", CREATE, queued())
    cloud.refused("GET", QUEUE, status=404)
    cloud.advance(5)
    assert len(cloud.read(f"{TPU}/queuedResources")["queuedResources"]) == 1


def test_a_reset_restarts_the_nodes_and_a_failure_removes_them(cloud):
    cloud.run("POST", CREATE, queued())
    cloud.ok("POST", f"{QUEUE}:reset", {})
    assert cloud.timeline("n", 2) == ["RESTARTING", "READY"]
    cloud.fail_queued_resource("q")
    assert cloud.states() == {"q": "FAILED"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (queued({"multisliceParams": {"nodeCount": 1}}), "from 2 to 256"),
        (queued(queueingPolicy={"validUntilDuration": "9s", "validAfterDuration": "1s"}), "Only one"),
        (queued(queueingPolicy={"validUntilTime": "2020-01-01T00:00:00Z"}), "in the future"),
        (queued(spot={}, guaranteed={}), "Only one"),
        (queued({"parent": "projects/demo"}), "Parent"),
    ],
)
def test_a_bad_queued_resource_is_refused(cloud, body, words):
    assert words in cloud.refused("POST", CREATE, body)
