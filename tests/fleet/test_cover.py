"""Cover on the last option while better members boot, and the planner on traces of spot capacity."""

import pytest

from benchmarks import traces
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.fleet.model import Create, Delete, Health, History, Member, Offering, Option, Policy
from pulumi_hypercompute.fleet.planner import plan, serving
from tests.fleet.kit import A, B, Extremes, option, preview, spot, up, zones
from tests.support.checks import failure
from tests.support.engine import Engine

COVER = {"cover": True, "move_back_after": "0s"}


def test_cover_runs_beside_a_slow_member_and_goes_once_that_is_ready(start_cloud):
    cloud = start_cloud(Scenario(durations={"queue_create": 30}))
    seen = Extremes(cloud)
    outputs = up(Engine(cloud), 2, option("flex-start", A), option("on-demand", B), **COVER).outputs
    assert (seen.most, zones(cloud), outputs["ready"]) == (4, {A: 2}, 2)


def test_a_cover_that_its_slot_no_longer_needs_stands_in_for_another():
    cheap, dear = Offering(A, "spot"), Offering(B, "on-demand")
    options = Option((cheap,)), Option((dear,))
    policy = Policy(size=2, min_ready=2, options=options, cover=True, move_back_after=0)
    pair = [
        Member(slot=0, serial=n, offering=each, health=Health.READY, since=0)
        for n, each in enumerate((dear, cheap))
    ]
    (action,) = plan(policy, pair, History(), 10)
    assert isinstance(action, Create) and (action.offering, action.fallbacks) == (cheap, ())
    assert len(serving(pair, 2)) == 2
    whole = [*pair, Member(slot=1, serial=1, offering=cheap, health=Health.READY, since=0)]
    (action,) = plan(policy, whole, History(), 10)
    assert isinstance(action, Delete) and action.member.offering == dear


def test_cover_needs_a_second_option_and_a_way_back(engine):
    assert "cover = true: it needs a second option" in failure(preview, engine, 2, spot(A), **COVER)
    assert "move_back_after" in failure(preview, engine, 2, spot(A), option("on-demand", B), cover=True)


@pytest.mark.skipif(not traces.FOLDER.is_dir(), reason="the traces are not beside the checkout")
def test_falling_back_holds_four_spot_slices_as_well_as_the_baseline():
    outcome = traces.simulate(traces.TRACES["B"], Policy(size=4, min_ready=4, options=()))
    assert outcome.available >= 0.71 and outcome.cost < traces.SPOT_PRICE
