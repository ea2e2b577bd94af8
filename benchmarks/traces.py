"""Drives the fleet's real planner through public traces of spot GPU capacity. It is a simulation.

A zone holds `count // unit` slices, and loses its newest when that falls. A new slice is billed at once and
is ready ten minutes later. A refused create takes no time, and on-demand capacity never runs out.
"""

import csv
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from pulumi_hypercompute.fleet.cooldowns import Cooldowns
from pulumi_hypercompute.fleet.model import Create, Delete, Health, Member, Offering, Option, Policy, Reason
from pulumi_hypercompute.fleet.planner import plan, serving

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "traces"
NEEDED = 4
BOOT = 600
SPOT_PRICE = 0.3
_H100_ZONES = (
    *("us-east4-a", "us-east4-b", "us-east5-a", "us-central1-a"),
    *("us-central1-b", "us-central1-c", "us-west1-a", "us-west1-b"),
)


@dataclass(frozen=True)
class Trace:
    file: str
    step: int
    unit: int
    zones: tuple[str, ...] = ()
    """Default: every zone, in the order of the columns."""

    def room(self) -> list[dict[str, int]]:
        """For each sample, the slices that each zone can hold."""
        with (FOLDER / self.file).open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        zones = self.zones or tuple(rows[0])[1:]
        return [{zone: int(row[zone]) // self.unit for zone in zones} for row in rows]


TRACES = {
    "A": Trace("gcp-h100-spot-2025-10.csv", 600, 4, _H100_ZONES),
    "B": Trace("gcp-h100-spot-2025-10.csv", 600, 4, _H100_ZONES[:3]),
    "C": Trace("aws-v100-held-4-2023-08.csv", 300, 1),
}


@dataclass(frozen=True)
class Outcome:
    available: float
    """The share of time with NEEDED slices ready."""
    cost: float
    """1.0 is NEEDED on-demand slices throughout."""
    moves_a_day: float


def simulate(trace: Trace, policy: Policy, on_demand: int = 0) -> Outcome:
    """`policy` gets a spot option over the trace's zones, and then one of `on_demand` slices."""
    samples = trace.room()
    options = [Option(tuple(Offering(zone, "spot") for zone in samples[0]))]
    if on_demand:
        options.append(Option((Offering(next(iter(samples[0])), "on-demand"),), on_demand))
    policy = replace(policy, options=tuple(options))
    members: list[Member] = []
    cooldowns, available, cost, moves = Cooldowns(), 0, 0.0, 0
    for tick, room in enumerate(samples):
        now, used = tick * trace.step, Counter[str]()
        for index, member in enumerate(members):
            used[member.offering.zone] += member.offering.capacity == "spot"
            if member.offering.capacity == "spot" and used[member.offering.zone] > room[member.offering.zone]:
                used[member.offering.zone] -= 1
                cooldowns.preempted(member.offering, now - member.since, now)
                members[index] = replace(member, health=Health.DEAD)
            elif member.health is Health.PROVISIONING and now - member.since >= BOOT:
                members[index] = replace(member, health=Health.READY, since=now)
        cooldowns.start_pass()
        while actions := plan(policy, members, cooldowns.history(now), now):
            for action in actions:
                if isinstance(action, Delete):
                    members.remove(action.member)
                    spot = action.member.offering.capacity == "spot" and action.reason is not Reason.DEAD
                    used[action.member.offering.zone] -= spot
                    moves += action.reason is Reason.MOVE_BACK
                elif isinstance(action, Create):
                    offering = action.offering
                    if offering.capacity == "spot" and used[offering.zone] >= room[offering.zone]:
                        cooldowns.tried(action.slot, offering)
                        cooldowns.out_of_stock(offering, "out of stock", now)
                        continue
                    used[offering.zone] += offering.capacity == "spot"
                    health = Health.PROVISIONING
                    members.append(
                        Member(slot=action.slot, serial=tick, offering=offering, health=health, since=now)
                    )
        available += len(serving(members, policy.size)) >= NEEDED
        cost += sum(SPOT_PRICE if member.offering.capacity == "spot" else 1 for member in members) / NEEDED
    days = len(samples) * trace.step / 86400
    return Outcome(available / len(samples), cost / len(samples), moves / days)
