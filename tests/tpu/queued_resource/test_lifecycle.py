"""A queued request's life: the queue, its nodes, and its end."""

import pytest

from pulumi_hypercompute.emulator import Fault, Scenario
from pulumi_hypercompute.tpu.queued_resource import deadlines
from tests.support.checks import failure, writes
from tests.support.engine import Engine
from tests.tpu.helpers import NODE, PARENT, REQUEST, SMALL, ZONE, settled, states, whole_life

ID = f"{PARENT}/queuedResources/q"
TWO = SMALL | {"name": "q", "node_count": 2}
QUEUED = TWO | {"wait_until": "queued"}
FLEX = TWO | {"capacity": "flex-start", "max_run_duration": "4h"}
HOUR = 3600


def state(cloud):
    return cloud.get(ID)["state"]["state"]


def node_labels(cloud, key):
    return [cloud.get(row.name)["labels"].get(key) for row in cloud.objects() if row.kind == "node"]


def reserved(name, parent=PARENT):
    return {"reservationName": f"{parent}/reservations/{name}"}


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({}, {}),
        ({"capacity": "spot"}, {"spot": {}}),
        ({"scheduling_config": {"spot": True, "preemptible": True}}, {"spot": {}}),
        ({"capacity": "reserved"}, reserved("-")),
        ({"reservation": "q3"}, reserved("q3")),
        (
            {"capacity": "reserved", "reservation": f"projects/shared/zones/{ZONE}/reservations/q3"},
            reserved("q3", f"projects/shared/locations/{ZONE}"),
        ),
        ({"capacity": "FLEX_START"}, {"provisioningModel": "FLEX_START"}),
        (FLEX, {"provisioningModel": "FLEX_START", "runDuration": {"maxRunDuration": "14400s"}}),
        ({"valid_until": "7d"}, {"queueingPolicy": {"validUntilDuration": "604800s"}}),
        ({"valid_after": "10"}, {"queueingPolicy": {"validAfterDuration": "10s"}}),
        (
            {"valid_until": "2099-01-01T09:00:00+09:00"},
            {"queueingPolicy": {"validUntilTime": "2099-01-01T00:00:00Z"}},
        ),
    ],
)
def test_the_tier_and_window_go_on_the_request(engine, cloud, arguments, sent):
    body = whole_life(engine, REQUEST, TWO | arguments)[1]
    assert "schedulingConfig" not in body.pop("tpu")["nodeSpec"][0]["node"]
    assert body == sent
    assert any("v2alpha1" in call.path for call in cloud.requests) == ("provisioningModel" in sent)


def test_two_limits_become_one_interval_that_is_no_drift(engine, cloud):
    arguments, now = QUEUED | {"valid_after": "1h", "valid_until": "1d"}, cloud.clock.now()
    engine.up(REQUEST, "it", **arguments)
    interval = writes(cloud)[0].body["queueingPolicy"]["validInterval"]
    assert [deadlines.instant(interval[end]) - now for end in ("startTime", "endTime")] == [HOUR, 24 * HOUR]
    settled(engine, REQUEST, arguments)
    assert state(cloud) == "WAITING_FOR_RESOURCES"


def test_a_duration_that_comes_back_as_a_time_is_no_drift(engine, cloud):
    cloud.stock_out(ZONE)
    engine.up(REQUEST, "it", **QUEUED, valid_until="7d")
    cloud.modify(
        ID, {"queueingPolicy": {"validUntilDuration": None, "validUntilTime": "2099-01-01T00:00:00Z"}}
    )
    settled(engine, REQUEST, QUEUED | {"valid_until": "7d"})


@pytest.mark.parametrize("switches", [{}, {"queue_visible_after": 20}, {"list_denied": True}], ids=str)
def test_created_means_active_with_every_worker(start_cloud, switches):
    cloud = start_cloud(Scenario(**switches))
    got = Engine(cloud).up(REQUEST, "it", **TWO | {"node_count": 11, "node_id_prefix": "s"}).outputs
    assert (got["state"], got["node_names"]) == ("ACTIVE", [f"s-{index}" for index in range(11)])
    live = [cloud.get(f"{PARENT}/nodes/{name}")["networkEndpoints"] for name in got["node_names"]]
    assert got["worker_ips"] == [[worker["ipAddress"] for worker in workers] for workers in live]
    assert len(writes(cloud)) == 1


def test_a_queued_resource_keeps_its_place(engine, cloud):
    cloud.stock_out(ZONE)
    got = engine.up(REQUEST, "it", **QUEUED).outputs
    assert (got["state"], got["node_names"], got["worker_ips"]) == (
        "WAITING_FOR_RESOURCES",
        ["q-0", "q-1"],
        [],
    )
    settled(engine, REQUEST, QUEUED)

    engine.timeouts = {"create": 5, "update": 5}
    assert engine.preview(REQUEST, "it", **QUEUED).op == "same"
    assert "WAITING_FOR_RESOURCES" in failure(engine.up, REQUEST, "it", **TWO)
    assert engine.up(REQUEST, "it", **QUEUED).op == "update"

    cloud.restock(ZONE)
    cloud.advance(60)
    settled(engine, REQUEST, QUEUED)
    assert len(engine.outputs("it")["worker_ips"]) == 2
    assert engine.up(REQUEST, "it", **TWO).op == "update"
    assert len(writes(cloud)) == 1


def test_a_request_that_outlasts_the_wait_stays_in_the_state(engine, cloud):
    cloud.stock_out(ZONE)
    engine.timeouts["create"] = 10
    assert "starts billing once it is served" in failure(engine.up, REQUEST, "it", **TWO)
    assert engine.state["it"].id == ID

    cloud.restock(ZONE)
    assert engine.up(REQUEST, "it", **TWO).outputs["state"] == "ACTIVE"
    assert len(writes(cloud)) == 1


@pytest.mark.parametrize("resumed", [False, True])
def test_the_wait_lasts_as_long_as_the_request_is_valid(engine, cloud, resumed):
    cloud.stock_out(ZONE)
    if resumed:
        engine.up(REQUEST, "it", **QUEUED, valid_until="7d")
    began = cloud.clock.now()

    def days_pass(_):
        if cloud.clock.now() < began + 6 * 24 * HOUR:
            cloud.advance(12 * HOUR * (cloud.get(ID) is not None))
        else:
            cloud.restock(ZONE)

    cloud.on_exchange(days_pass)
    assert engine.up(REQUEST, "it", **TWO, valid_until="7d").outputs["state"] == "ACTIVE"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"valid_until": "10s"}, "before its valid-until time"),
        ({"reservation": "gone"}, "Check the reservation's"),
    ],
)
def test_a_failed_request_ends_the_wait_and_is_replaced(start_cloud, arguments, reason):
    cloud = start_cloud(Scenario(reservations=[{"name": "other", "zone": ZONE}]))
    engine, began = Engine(cloud), cloud.clock.now()
    cloud.stock_out(ZONE)
    assert reason in failure(engine.up, REQUEST, "it", **TWO | arguments)
    assert cloud.clock.now() - began < 15 and engine.outputs("it")["failure"]

    step = engine.preview(REQUEST, "it", **TWO | arguments)
    assert step.op == "replace" and "it is dead (FAILED" in step.text and reason in step.text
    cloud.restock(ZONE)
    assert engine.up(REQUEST, "it", **TWO).outputs["state"] == "ACTIVE"


@pytest.mark.parametrize(
    ("happen", "reason"),
    [
        (lambda cloud: cloud.preempt(ID), "SUSPENDING: Google took its nodes back"),
        (lambda cloud: (cloud.preempt(ID), cloud.advance(60)), "SUSPENDED: Google took its nodes back"),
        (lambda cloud: cloud.remove("nodes/q-1"), "somebody deleted one of its nodes"),
        (lambda cloud: cloud.set_node_state("nodes/q-1", "PREEMPTED"), "its node q-1 is PREEMPTED"),
        (lambda cloud: cloud.fail_queued_resource(ID), "FAILED: an internal error"),
    ],
)
def test_a_dead_request_is_replaced_whole_with_the_reason(engine, cloud, happen, reason):
    engine.up(REQUEST, "it", **TWO, capacity="spot")
    before = {row.id for row in cloud.objects()}
    happen(cloud)
    engine.refresh()

    step = engine.up(REQUEST, "it", **TWO, capacity="spot")

    assert step.op == "replace" and reason in step.text
    assert sorted(states(cloud).values()) == ["ACTIVE", "READY", "READY"]
    assert not before & {row.id for row in cloud.objects()}


def test_a_node_under_repair_plans_nothing(engine, cloud):
    engine.up(REQUEST, "it", **TWO)
    cloud.set_node_state("nodes/q-0", "REPAIRING")
    settled(engine, REQUEST, TWO)


def test_an_ended_flex_start_run_is_renewed_only_on_request(engine, cloud):
    engine.up(REQUEST, "it", **FLEX, labels={"run": "a"})
    edited = FLEX | {"labels": {"run": "b"}}
    engine.up(REQUEST, "it", **edited)
    cloud.advance(5 * HOUR)
    engine.refresh()
    assert "renew=True" in engine.text and engine.outputs("it")["worker_ips"] == []

    settled(engine, REQUEST, edited)
    assert "renew=True" in failure(engine.preview, REQUEST, "it", **FLEX)
    assert engine.up(REQUEST, "it", **edited, wait_until="queued").op == "update"
    assert state(cloud) == "SUSPENDED"

    step = engine.up(REQUEST, "it", **edited, renew=True)
    assert step.op == "replace" and "its flex-start run has ended" in step.text
    assert node_labels(cloud, "run") == ["b", "b"]


def test_a_flex_start_request_that_never_ran_is_replaced(engine, cloud):
    cloud.stock_out(ZONE)
    failure(engine.up, REQUEST, "it", **FLEX, valid_until="5s")
    assert engine.preview(REQUEST, "it", **FLEX, valid_until="5s").op == "replace"


def test_a_flex_start_request_is_never_taken_for_an_on_demand_one(engine, cloud):
    engine.fork().up(REQUEST, "it", **FLEX)
    assert 'capacity: "flex-start" => "on-demand"' in failure(engine.up, REQUEST, "it", **TWO)
    assert engine.get(REQUEST, ID)["max_run_duration"] == "14400s"


def test_an_edit_goes_to_the_nodes_and_survives_a_refresh(engine, cloud):
    engine.up(REQUEST, "it", **TWO, labels={"run": "a", "old": "x"})
    cloud.modify("nodes/q-1", {"labels": {"theirs": "kept"}})
    edited = TWO | {"labels": {"run": "b"}}

    assert engine.up(REQUEST, "it", **edited).op == "update"

    assert cloud.get(ID)["tpu"]["nodeSpec"][0]["node"]["labels"]["run"] == "a"
    assert [node_labels(cloud, key) for key in ("run", "old", "theirs")] == [
        ["b", "b"],
        [None, None],
        [None, "kept"],
    ]
    settled(engine, REQUEST, edited)


@pytest.mark.parametrize(
    "drift", [{"labels": {"run": "x"}}, {"labels": {"run": None}}, {"tags": ["stray"]}], ids=str
)
def test_drift_on_one_slice_is_seen_and_mended_there_alone(engine, cloud, drift):
    arguments, node = TWO | {"labels": {"run": "a"}}, f"{PARENT}/nodes/q-1"
    engine.up(REQUEST, "it", **arguments)
    before = cloud.get(node)
    cloud.modify(node, drift)
    inputs = engine.state["it"].inputs
    engine.refresh()
    assert {key for key, value in engine.state["it"].inputs.items() if value != inputs.get(key)} <= {*drift}
    cloud.clear_requests()

    engine.up(REQUEST, "it", **arguments)

    assert [call.path for call in writes(cloud)] == [f"/v2/{node}"]
    assert cloud.get(node) == before


@pytest.mark.parametrize("fault", ["permission", "operation-fails-and-object-goes"])
def test_an_edit_that_reaches_only_some_nodes_fails(engine, cloud, fault):
    engine.up(REQUEST, "it", **TWO)
    cloud.inject(Fault(fault, "PATCH", "q-1$"))
    failure(engine.up, REQUEST, "it", **TWO, labels={"run": "b"})
    cloud.advance(60)
    engine.up(REQUEST, "it", **TWO, labels={"run": "b"})
    assert node_labels(cloud, "run") == ["b", "b"]


def test_an_edit_that_reached_only_some_nodes_can_be_undone(engine, cloud):
    engine.up(REQUEST, "it", **TWO)
    cloud.inject(Fault("permission", "PATCH", "q-1$"))
    failure(engine.up, REQUEST, "it", **TWO, labels={"run": "b"})
    cloud.advance(60)
    engine.up(REQUEST, "it", **TWO)
    assert node_labels(cloud, "run") == [None, None]


def test_an_edit_is_refused_while_there_are_no_nodes(engine, cloud):
    cloud.stock_out(ZONE)
    crashed, edited = engine.fork(), QUEUED | {"labels": {"run": "b"}}
    engine.up(REQUEST, "it", **QUEUED)
    for command in (engine.preview, crashed.up):
        text = failure(command, REQUEST, "it", **edited)
        assert "labels.run cannot change yet" in text and "wait" in text and "--replace" in text
    assert len(writes(cloud)) == 1

    cloud.restock(ZONE)
    cloud.advance(60)
    engine.refresh()
    engine.up(REQUEST, "it", **edited)
    assert node_labels(cloud, "run") == ["b", "b"]


def test_a_new_deadline_costs_a_place_in_the_queue_but_never_running_chips(engine, cloud):
    cloud.stock_out(ZONE)
    engine.up(REQUEST, "it", **QUEUED, valid_until="1d")
    step = engine.preview(REQUEST, "it", **QUEUED, valid_until="2d")
    assert step.op == "replace" and "gives up its place in the queue" in step.text

    cloud.restock(ZONE)
    cloud.advance(60)
    engine.refresh()
    for window in ({"valid_until": "2099-01-01T00:00:00Z"}, {}):
        assert engine.up(REQUEST, "it", **QUEUED | window).op == "update"
        settled(engine, REQUEST, QUEUED | window)
    assert len(writes(cloud)) == 1


def test_the_arguments_of_the_request_itself_replace_it(engine):
    engine.up(REQUEST, "it", **FLEX)
    for edit in (
        {"node_count": 3},
        {"node_id_prefix": "other"},
        {"max_run_duration": "5h"},
        {"max_run_duration": None},
        {"max_run_duration": None, "capacity": None, "reservation": "q3"},
    ):
        step = engine.preview(REQUEST, "it", **FLEX | edit)
        assert step.op == "replace" and "releases 16 running chips" in step.text, edit


@pytest.mark.parametrize(
    ("reached", "forced"),
    [
        *((name, False) for name in ("CREATING", "WAITING_FOR_RESOURCES", "PROVISIONING", "ACTIVE")),
        *((name, False) for name in ("SUSPENDING", "SUSPENDED", "FAILED")),
        ("PROVISIONING", True),
    ],
)
def test_delete_works_from_every_state(start_cloud, reached, forced):
    cloud = start_cloud(Scenario(durations={"queue_create": 40}, force_delete_while_provisioning=forced))
    engine = Engine(cloud)
    engine.timeouts["create"] = 1
    failure(engine.up, REQUEST, "it", **TWO)
    if reached == "FAILED":
        cloud.fail_queued_resource(ID)
    while state(cloud) != reached:
        cloud.preempt(ID) if state(cloud) == "ACTIVE" else cloud.advance(1)

    engine.destroy()

    assert (cloud.objects(), engine.state) == ([], {})


def test_a_node_name_that_is_taken_is_reported_as_that(engine, cloud):
    Engine(cloud, "theirs").up(NODE, "n", **SMALL, name="q-1")
    text = failure(engine.up, REQUEST, "it", **TWO)
    assert "nodes/q-1' already exists" in text and "node_id_prefix" in text
    assert states(cloud) == {f"{ZONE}/nodes/q-1": "READY"} and engine.state == {}


def test_an_adopted_request_is_marked_on_its_nodes_and_safe_from_its_maker(engine, cloud):
    maker = Engine(cloud, "theirs")
    maker.up(REQUEST, "it", **TWO, valid_until="1d")
    before = {row.id for row in cloud.objects()}

    engine.up(REQUEST, "it", **TWO, adopt=True)
    maker.destroy()

    assert {row.id for row in cloud.objects()} == before
    cloud.preempt(ID)
    cloud.advance(60)
    engine.destroy()
    assert cloud.objects() == []
