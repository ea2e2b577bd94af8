"""What the machines that a resource holds now cost an hour."""

from collections import Counter
from collections.abc import Iterator

from ...catalog.costs import Cost, cost_of
from ...catalog.prices import Prices
from ...catalog.units import vm_unit
from ...core.schema.references import last
from ...core.schema.usage import Offer, Unit, Usage
from ...tpu.shared.usage import unit_of_type
from .model import UNKNOWN, Live, Member

_HOLDING = ("PROVISIONING", "STAGING", "RUNNING", "REPAIRING", "ACTIVE")


def hourly_cost(live: Live, prices: Prices) -> Cost:
    if live.state == UNKNOWN or any(member.state == UNKNOWN for member in live.members):
        return Cost(unknown=True)
    held = Counter(
        Offer(unit, member.capacity.replace("preemptible", "spot") or None, (zone,))
        for member in live.members
        if member.billed_chips
        for unit, zone in _units(member)
    )
    return cost_of(tuple(Usage(None, (offer,), count) for offer, count in held.items()), prices)


def _units(member: Member) -> Iterator[tuple[Unit, str]]:
    if member.machine_type is None:
        yield unit_of_type(member.accelerator_type or "") or Unit(), member.zone
        return
    for host in member.hosts:
        if host.state in _HOLDING:
            yield vm_unit(last(host.raw.get("machineType", member.machine_type))) or Unit(), host.zone
