"""The ways in which other tools that hold spot capacity are reported to fail."""

from pulumi_hypercompute.emulator import Fault, Scenario
from tests.fleet.kit import CHIPS, A, B, Extremes, creates, ids, members, option, running, spot, up, zones
from tests.support.checks import failure
from tests.support.engine import Engine


def test_dead_requests_are_deleted_even_when_the_fleet_is_whole(engine, cloud):
    up(engine, 3, option("flex-start", A))
    cloud.preempt(members(cloud)[0].name)
    up(engine, 2, option("flex-start", A))
    assert [row.state for row in members(cloud)] == ["ACTIVE"] * 2


def test_a_preempted_node_is_gone_before_its_zone_is_asked_again(engine, cloud):
    cloud.set_quota(A, CHIPS)
    up(engine, 1, spot(A))
    cloud.preempt(members(cloud)[0].name)
    engine.refresh()
    seen = Extremes(cloud)
    cloud.clear_requests()
    up(engine, 1, spot(A))
    assert (seen.most, len(running(cloud)), len(creates(cloud))) == (1, 1, 1)


def test_a_preemption_during_set_up_and_a_lost_reply_leave_one_node(engine, cloud):
    cloud.inject(Fault(kind="lose-reply", method="POST"))
    taken = []

    def preempt_once(_):
        if not taken and (nodes := members(cloud)):
            taken.append(cloud.set_node_state(nodes[0].name, "PREEMPTED"))

    cloud.on_exchange(preempt_once)
    up(engine, 1)
    assert taken and [row.state for row in members(cloud)] == ["READY"]


def test_any_state_but_ready_has_a_time_limit(engine, cloud):
    up(engine, 2, min_ready=1)
    sick = members(cloud)[0]
    cloud.set_node_state(sick.name, "REPAIRING")
    engine.refresh()
    cloud.advance(3000)
    up(engine, 2, min_ready=1, labels={"a": "1"})
    assert sick.id in ids(cloud)
    cloud.advance(700)
    assert up(engine, 2, min_ready=1).outputs["ready"] == 2 and sick.id not in ids(cloud)


def test_a_working_node_outranks_its_operation(engine, cloud):
    cloud.inject(Fault(kind="operation-stays-open", method="POST"))
    cloud.inject(Fault(kind="operation-fails", method="POST"))
    up(engine, 2)
    assert len(running(cloud)) == len(creates(cloud)) == 2


def test_a_slice_with_one_bad_host_is_not_ready(engine, cloud):
    up(engine, 1, accelerator_type="v6e-16")
    cloud.set_node_state(members(cloud)[0].name, "READY", health="UNHEALTHY_TENSORFLOW")
    engine.refresh()
    assert (engine.outputs("train")["ready"], engine.outputs("train")["worker_ips"]) == (0, [])


def test_provisioning_has_a_time_limit_too(start_cloud):
    cloud = start_cloud(Scenario(durations={"node_create": "30h"}, delete_while_creating=True))
    engine = Engine(cloud)
    engine.timeouts = {"create": 5}
    failure(up, engine, 1)
    cloud.scenario.durations.node_create = 1
    cloud.advance(3600)
    engine.timeouts = {}
    up(engine, 1)
    assert zones(cloud) == {B: 1}


def test_two_zones_never_race_for_a_slot_even_when_the_loser_refuses_deletion(engine, cloud):
    cloud.stock_out(A)
    cloud.inject(Fault(kind="bad-request", method="DELETE", times=2))
    seen = Extremes(cloud)
    up(engine, 1, option("flex-start", A, wait="1m"), spot(B))
    assert (zones(cloud), seen.most) == ({B: 1}, 1)


def test_a_rate_limit_cools_no_zone(start_cloud):
    cloud = start_cloud(Scenario(creates_per_minute=2))
    outputs = up(Engine(cloud), 5).outputs
    assert (zones(cloud), outputs["blocked"]) == ({A: 5}, [])


def test_a_zone_whose_slices_live_for_minutes_is_skipped(engine, cloud):
    options = spot(A), option("on-demand", B)
    up(engine, 1, *options)
    for _ in range(3):
        assert zones(cloud) == {A: 1}
        cloud.advance(300)
        cloud.preempt(members(cloud)[0].name)
        engine.refresh()
        up(engine, 1, *options)
    assert zones(cloud) == {B: 1}
    assert "3 times in an hour" in engine.outputs("train")["blocked"][0]["reason"]


def test_it_does_not_move_back_unless_asked(engine, cloud):
    cloud.stock_out(A)
    up(engine, 1, spot(A), option("on-demand", B))
    cloud.restock(A)
    cloud.advance(86400)
    up(engine, 1, spot(A), option("on-demand", B), labels={"a": "1"})
    assert zones(cloud) == {B: 1}


def test_a_spot_quota_error_leads_to_on_demand(engine, cloud):
    cloud.set_quota(A, 0)
    outputs = up(engine, 1, spot(A), option("on-demand", B)).outputs
    assert [each["capacity"] for each in outputs["members"]] == ["on-demand"]


def test_destroy_finds_members_in_a_zone_that_neither_state_nor_program_names(engine, cloud):
    up(engine, 1, spot(A))
    stale = engine.fork()
    up(engine, 2, spot(B))
    assert zones(cloud) == {A: 1, B: 1}
    stale.destroy()
    assert cloud.objects() == []


def test_a_member_that_vanishes_or_cannot_be_deleted_stops_no_other(engine, cloud):
    up(engine, 3)
    vanishing, stuck, _ = members(cloud)
    cloud.preempt(vanishing.name)
    cloud.preempt(stuck.name)
    engine.refresh()
    cloud.inject(Fault(kind="permission", method="DELETE", path=f"{stuck.name}$", times=None))
    removed = []
    cloud.on_exchange(
        lambda each: (
            removed or (each.path.endswith(f"{A}/nodes") and removed.append(cloud.remove(vanishing.name)))
        )
    )
    assert f"{stuck.name} could not be changed" in failure(up, engine, 3)
    assert removed and len(running(cloud)) == 3


def test_a_quota_is_named_and_asked_for_slowly(engine, cloud):
    cloud.set_quota(A, 0)
    engine.timeouts = {"create": 660}
    assert "Quota limit" in failure(up, engine, 1, spot(A))
    assert len(creates(cloud)) == 3


def test_waiting_members_share_their_reads(start_cloud):
    cloud = start_cloud(Scenario(durations={"node_create": 120}))
    up(Engine(cloud), 30, spot(A))
    assert sum(each.method == "GET" and A in each.path for each in cloud.requests) <= 2 * 60
