import socket
from threading import Event

import pytest

from pulumi_hypercompute.emulator import EmulatorError, Fault
from tests.emulator.client import CLUSTERS, COMPUTE, TPU, cluster, node, template

CREATE = f"{TPU}/nodes?nodeId=a"
TEMPLATES = f"{COMPUTE}/global/instanceTemplates"
EACH_API = pytest.mark.parametrize(
    ("path", "body", "made"),
    [
        (CREATE, node(), f"{TPU}/nodes/a"),
        (TEMPLATES, template(name="a"), f"{TEMPLATES}/a"),
        (f"{CLUSTERS}?clusterId=a", cluster(), f"{CLUSTERS}/a"),
    ],
    ids=["tpu", "compute", "cluster"],
)


@pytest.mark.parametrize(("kind", "left"), [("lose-reply", {"a": "CREATING"}), ("reset", {})])
def test_a_connection_drops_after_or_before_the_call_takes_effect(cloud, kind, left):
    cloud.inject(Fault(kind))
    with pytest.raises(ConnectionError):
        cloud.send("POST", CREATE, node())
    assert cloud.states() == left
    assert (cloud.requests[0].status, cloud.requests[0].fault) == (0, kind)


def test_a_hung_call_gets_no_response_and_blocks_no_other(cloud):
    cloud.inject(Fault("hang", path="/nodes/"))
    received = Event()
    cloud.on_exchange(lambda _: received.set())
    with socket.create_connection(("127.0.0.1", int(cloud.address.split(":")[1]))) as hung:
        hung.sendall(f"GET {TPU}/nodes/a HTTP/1.1\r\n\r\n".encode())
        assert received.wait(120)
        assert cloud.read(f"{TPU}/nodes") == {}
        with pytest.raises(BlockingIOError):
            hung.recv(1, socket.MSG_DONTWAIT)
        cloud.stop()
        assert hung.recv(1) == b""
    assert (cloud.requests[0].status, cloud.requests[0].fault) == (0, "hang")


@pytest.mark.parametrize(
    ("kind", "status", "reason"),
    [
        ("429", 429, "rateLimitExceeded"),
        ("403-rate-limit", 403, "rateLimitExceeded"),
        ("500", 500, "internalError"),
        ("502", 502, "badGateway"),
        ("503", 503, "backendError"),
        ("504", 504, "backendError"),
        ("permission", 403, "forbidden"),
        ("bad-request", 400, "invalid"),
    ],
)
def test_an_error_fault_answers_without_acting(cloud, kind, status, reason):
    cloud.inject(Fault(kind, times=2))
    cloud.refused("POST", CREATE, node(), status)
    got, answer = cloud.send("POST", TEMPLATES, template())
    assert (got, answer["error"]["errors"][0]["reason"], cloud.objects()) == (status, reason, [])


def test_a_fault_matches_by_method_path_skip_and_times(cloud):
    cloud.inject(Fault("503", method="get", path="/nodes$", skip=1, times=2, message="Down."))
    cloud.ok("POST", CREATE, node())
    cloud.read(f"{TPU}/nodes/a")
    assert [cloud.send("GET", f"{TPU}/nodes")[0] for _ in range(4)] == [200, 503, 503, 200]
    assert cloud.requests[-2].response["error"]["message"] == "Down."
    cloud.inject(Fault("500", times=None))
    assert {cloud.send("GET", f"{TPU}/nodes")[0] for _ in range(4)} == {500}
    cloud.clear_faults()
    cloud.read(f"{TPU}/nodes")


@EACH_API
@pytest.mark.parametrize(
    ("kind", "failed", "left"),
    [
        ("operation-stays-open", False, {"a": "READY"}),
        ("operation-fails", True, {"a": "READY"}),
        ("operation-fails-and-object-goes", True, {}),
    ],
)
def test_an_operation_and_its_object_can_disagree(cloud, path, body, made, kind, failed, left):
    cloud.inject(Fault(kind))
    cloud.refused("GET", made, status=404)
    operation = cloud.run("POST", path, body)
    assert (operation.get("done") or operation.get("status") == "DONE") == failed
    assert ("error" in operation, cloud.states()) == (failed, left)


@EACH_API
def test_a_delete_that_fails_leaves_the_object(cloud, path, body, made):
    cloud.run("POST", path, body)
    cloud.inject(Fault("operation-fails"))
    assert "error" in cloud.run("DELETE", made)
    assert cloud.states() == {"a": "READY"}
    cloud.run("DELETE", made)
    assert cloud.states() == {}


def test_a_forgotten_operation_is_missing_but_does_its_work(cloud):
    cloud.inject(Fault("forget-operation"))
    cloud.refused("GET", f"/v2/{cloud.ok('POST', CREATE, node())['name']}", status=404)
    assert cloud.read(f"{TPU}/operations") == {}
    assert cloud.timeline("a", 4) == ["CREATING", "READY"]


def test_removing_an_object_fails_its_operation_in_progress(cloud):
    operation = cloud.ok("POST", CREATE, node())
    cloud.remove("a")
    assert cloud.poll(operation)["error"]["code"] == 5


def test_calls_are_recorded_with_their_headers(cloud):
    cloud.send("POST", CREATE, node(), {"authorization": "Bearer anything"})
    (seen,) = cloud.requests
    assert (seen.method, seen.path, seen.query, seen.body) == (
        "POST",
        f"{TPU}/nodes",
        {"nodeId": "a"},
        node(),
    )
    assert (seen.headers["Authorization"], seen.status, seen.time) == (
        "Bearer anything",
        200,
        cloud.clock.now(),
    )
    cloud.clear_requests()
    assert cloud.requests == []


def test_a_name_that_is_wrong_or_ambiguous_is_explained(cloud):
    for zone in ("us-east5-a", "us-east5-b"):
        cloud.ok("POST", f"/v2/projects/demo/locations/{zone}/nodes?nodeId=train", node())
    with pytest.raises(EmulatorError, match="Did you mean train"):
        cloud.preempt("trian")
    with pytest.raises(EmulatorError, match="Give the full name"):
        cloud.preempt("train")
    cloud.preempt("us-east5-a/nodes/train")
    assert [row.state for row in cloud.objects()] == ["PREEMPTED", "CREATING"]
    cloud.ok("POST", "/v2/projects/demo/locations/us-east5-b/nodes?nodeId=eval-fd2f7eb6-0-1", node())
    with pytest.raises(EmulatorError, match="Did you mean eval-fd2f7eb6-0-1"):
        cloud.preempt("eval")
