"""What a fleet holds. It counts its members, which are no resources of their own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..catalog.units import vm_unit
from ..compute.slice.spec import SliceArguments
from ..core.schema import values
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..core.schema.unknown import UNKNOWN
from ..core.schema.usage import Holder, Offer, Pool, Unit, Usage, known, known_zones
from ..tpu.shared.usage import unit_of_type
from .fields import MAX_SIZE, FleetFields, FleetOption, FleetStatus
from .member_specs import api_of


class FleetHolder(Holder[FleetFields, FleetStatus]):
    def find_usage(self) -> Iterator[Usage]:
        spec = self.spec
        pool = known(lambda: Pool(str(api_of(spec))))
        if known(lambda: bool(spec.machine_type) and vm_unit(spec.machine_type) is None):
            return
        unit = known(self._slice if pool is Pool.COMPUTE else self._node) or Unit()
        options: Any = [UNKNOWN] if spec.options is UNKNOWN else spec.options
        size = known(lambda: spec.size)
        surge = size if spec.max_surge is UNKNOWN else min(spec.max_surge, size or 0)
        moves = spec.move_back_after is not None and (spec.options is UNKNOWN or len(options) > 1)
        offers = tuple(_offer(unit, option) for option in options)
        extra = 0
        if spec.cover is not False and (spec.options is UNKNOWN or len(options) > 1):
            # Each slot may hold a member of the last option too, and all of those move back at once.
            extra = min(size or 0, MAX_SIZE if offers[-1].most is None else offers[-1].most)
        yield Usage(pool, offers, size, surge=surge or 0, move_back=max(extra, int(moves)))

    def existing(self) -> tuple[Usage, ...]:
        """An outdated member is taken to have the stored type, with its own number of chips."""
        if self.status is None or not (stored := FleetHolder(self.current or self.spec).usage or self.usage):
            return ()
        pool, unit = stored[0].pool, stored[0].offers[0].unit
        offers = Counter(
            Offer(
                replace(unit, chips=each.chips or unit.chips, vms=each.hosts or unit.vms),
                each.capacity,
                (each.zone,),
                each.reservation,
            )
            for each in self.status.members
            if each.state not in ("DEAD", "DELETING")
        )
        return tuple(Usage(pool, (offer,), count) for offer, count in offers.items())

    def at_most(self) -> tuple[Usage, ...]:
        kept = tuple(replace(each.offers[0], most=each.count) for each in self.existing())
        return tuple(replace(usage, offers=usage.offers + _unlike(kept, usage)) for usage in self.usage)

    def _node(self) -> Unit:
        written = str(self.spec.accelerator_type or "")
        return unit_of_type(written) or Unit(written or None)

    def _slice(self) -> Unit:
        """Only the shape is parsed, so that an unknown in another argument hides nothing."""
        given = {name: getattr(self.spec, name) for name in ("accelerator_type", "machine_type", "topology")}
        given |= {"vm_count": self.spec.vm_count, "project": UNKNOWN, "zone": UNKNOWN}
        member = parse(SliceArguments, given, Diagnostics(ParseContext()))
        each = vm_unit(member.machine_type) or Unit()
        if member.topology is None:
            vms = known(lambda: member.vm_count)
            return replace(each, chips=each.chips and vms and each.chips * vms, vms=vms)
        shape = member.shape()
        vms = member.vm_count or shape.hosts
        return replace(each, chips=shape.chips_per_host * vms, vms=vms)


def _unlike(members: tuple[Offer, ...], usage: Usage) -> tuple[Offer, ...]:
    """The members that none of the options would give."""
    offered = {(offer.unit, offer.capacity, zone) for offer in usage.offers for zone in offer.zones}
    return tuple(each for each in members if (each.unit, each.capacity, each.zones[0]) not in offered)


def _offer(unit: Unit, option: FleetOption) -> Offer:
    capacity = known(lambda: option.capacity)
    run = known(lambda: values.seconds(option.max_run_duration or "7d")) if capacity == "flex-start" else None
    zones = known_zones(known(lambda: option.zones) or UNKNOWN)
    return Offer(
        unit, capacity, zones, known(lambda: option.reservation), known(lambda: option.max_slices), run
    )
