"""What waiting costs: the lag before a ready object is noticed, and the reads meanwhile."""

import json
import random
import statistics
import subprocess
from datetime import datetime
from functools import partial

from benchmarks import programs
from benchmarks.results import PEER, QUICK_PEER, Result
from benchmarks.rig import POLL_INTERVALS, Rig, require, staggered
from benchmarks.served import Served, request, serve
from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.support import tofu
from tests.support.engine import Engine

FLEET = 64
# Spread evenly over the peer's 10 s between polls, and so also over its 1 s: nobody gets a lucky phase.
_WAITS = [10 + (number + 0.5) * 10 / 21 for number in range(21)]
_OURS = {"nodes": programs.nodes, "clusters": programs.clusters}


def lag(rig: Rig) -> list[Result]:
    found = staggered(10, {label: partial(_mean_lag, rig, label) for label in [*_OURS, QUICK_PEER, PEER]})
    peers = {label: found[label] for label in POLL_INTERVALS}
    return [
        Result(f"Mean lag, {kind} that take 10 to 20 s", found[kind], "s", peers, at_most=1) for kind in _OURS
    ]


def long_lag(_: Rig) -> list[Result]:
    chance = random.Random(0)
    short = [_simulated_lag(10 * number + chance.uniform(0, 10), chance) for number in range(30)]
    # Lag is worst just after the interval has doubled.
    waits = [base + chance.uniform(0, base / 50) for base in (300, 300, 600, 600, 1200, 2400, 6 * 3600)]
    worst = max(100 * _simulated_lag(wait, chance) / wait for wait in waits)
    return [
        Result("Mean lag, waits of up to 5 minutes (manual clock)", statistics.mean(short), "s", at_most=1),
        Result("Worst lag, waits of 5 minutes to 6 hours (manual clock)", worst, "% of the wait", at_most=2),
    ]


def reads(rig: Rig) -> list[Result]:
    found = staggered(
        15, {label: partial(_reads, rig, label) for label in ["nodes", PEER, "clusters", QUICK_PEER]}
    )
    minute, whole = ({label: found[label][part] for label in POLL_INTERVALS} for part in (0, 1))
    return [
        Result(f"Reads in a minute while {FLEET} nodes wait", found["nodes"][0], "reads", minute, at_most=60),
        Result(f"Reads in a minute while {FLEET} clusters wait", found["clusters"][0], "reads", minute),
        Result(f"Reads in the whole `up` of those {FLEET} nodes", found["nodes"][1], "reads", whole),
    ]


def _create(rig: Rig, cloud: Served, label: str, count: int) -> dict[str, float]:
    """Creates them all at once. Returns when the tool's user heard of each, by its short name."""
    if label in _OURS:
        stack = rig.stack(cloud, _OURS[label](count) + programs.EXPORT_WHEN_NOTICED)
        stack.up("--parallel", str(2 * FLEET))
        return stack.outputs()
    peer = rig.peer(cloud, tofu.clusters(count), label)
    done: subprocess.CompletedProcess[str] = peer.apply("-json", f"-parallelism={2 * FLEET}")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return {
        event["hook"]["id_value"].rpartition("/")[2]: _instant(event["@timestamp"])
        for event in events
        if event["type"] == "apply_complete"
    }


def _mean_lag(rig: Rig, label: str) -> float:
    with serve(Scenario(), _WAITS) as cloud:
        noticed = _create(rig, cloud, label, len(_WAITS))
        version = "v2" if label == "nodes" else "v1"
        operations = {
            call.creates: request(cloud.address(), "GET", f"/{version}/{call.operation}")
            for call in cloud.take_calls()
            if call.operation
        }
    lags = [when - _instant(operations[name]["metadata"]["endTime"]) for name, when in noticed.items()]
    require(len(lags) == len(_WAITS) and min(lags) >= 0, f"{label}: not all were waited for: {lags}")
    return statistics.mean(lags)


def _simulated_lag(wait: float, chance: random.Random) -> float:
    clock = ManualClock(1.8e9 + chance.uniform(0, 100))
    with Emulator(clock=clock, scenario=Scenario.uniform(wait)) as cloud:
        engine, started = Engine(cloud), clock.now()
        engine.timeouts["create"] = 2 * wait + 60
        step = engine.up("TpuNode", "node", zone="us-east5-b", accelerator_type="v6e-8")
    require(step.outputs["state"] == "READY", "The node was not waited for.")
    return clock.now() - started - wait


def _reads(rig: Rig, label: str) -> tuple[int, int]:
    """Reads in the last minute before the first is ready, and in the whole run."""
    wait = 80
    with serve(Scenario.uniform(wait)) as cloud:
        _create(rig, cloud, label, FLEET)
        calls = cloud.take_calls()
    creates = [call.time for call in calls if call.operation]
    end = min(creates) + wait
    require(len(creates) == FLEET and max(creates) < end - 60, f"{label}: not all waited for a whole minute.")
    times = [call.time for call in calls if not call.creates]
    return sum(end - 60 <= time < end for time in times), len(times)


def _instant(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
