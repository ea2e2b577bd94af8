"""Whole runs of `up` and `destroy`."""

from functools import partial

from benchmarks import programs
from benchmarks.results import PEER, QUICK_PEER, Result
from benchmarks.rig import POLL_INTERVALS, Rig, require, staggered, timed
from benchmarks.served import serve
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.emulator.compute.instances import PLACED
from tests.support import tofu

_STEP = 21
_IDEAL = 2 * _STEP
"""The policy and the template together, then the group."""


def many_nodes(rig: Rig) -> list[Result]:
    found = staggered(12, {"one": partial(_life, rig, 1), "many": partial(_life, rig, 32)})
    return [
        Result(f"`{verb}` of 32 nodes that take 20 s each", many, "s", {"one node": one}, at_most_times=1.5)
        for verb, many, one in zip(("up", "destroy"), found["many"], found["one"], strict=True)
    ]


def one_slice(rig: Rig) -> list[Result]:
    found = staggered(6, {label: partial(_slice_span, rig, label) for label in (PEER, QUICK_PEER, "ours")})
    others = {"ideal": float(_IDEAL), **{label: found[label] for label in POLL_INTERVALS}}
    work = f"`up` of one slice with {_STEP} s steps, first call to last"
    return [Result(work, found["ours"], "s", others, at_most=_IDEAL + 5)]


def rate_limit(rig: Rig) -> list[Result]:
    count, limit = 200, 90
    with serve(Scenario(creates_per_minute=limit)) as cloud:
        done = rig.stack(cloud, programs.nodes(count)).up("--parallel", "256", check=False)
        ready = sum(row.state == "READY" for row in cloud.objects())
        calls = cloud.take_calls()
    refused = sum(call.status == 429 for call in calls)
    require(refused, f"The limit was never reached:\n{done.text}")
    require(done.returncode == 0 or ready < count, done.text)
    return [
        Result(f"{count} nodes against {limit} creates a minute", ready, "ready", at_least=count),
        Result("Creates refused on the way", refused, "calls"),
        Result("That `up`, first call to last", calls[-1].time - calls[0].time, "s"),
    ]


def _life(rig: Rig, count: int) -> tuple[float, float]:
    with serve(Scenario.uniform(20)) as cloud:
        stack = rig.stack(cloud, programs.nodes(count))
        up = timed(partial(stack.up, "--parallel", "64"))
        require([row.state for row in cloud.objects()] == ["READY"] * count, "Not every node is ready.")
        destroy = timed(partial(stack.destroy, "--parallel", "64"))
        require(not cloud.objects(), "A node was left behind.")
    return up, destroy


def _slice_span(rig: Rig, label: str) -> float:
    scenario = Scenario.uniform(_STEP)
    if label in POLL_INTERVALS:
        # It waits only for the group's operation, which ends when the VMs are placed. That is its step.
        scenario.durations.group_create = _STEP / PLACED
    with serve(scenario) as cloud:
        if label in POLL_INTERVALS:
            rig.peer(cloud, tofu.slices(), label).apply()
        else:
            rig.stack(cloud, programs.slices(1)).up()
        calls = cloud.take_calls()
    span = calls[-1].time - calls[0].time
    require(span >= _IDEAL, f"{label} did not wait for the slice.")
    return span
