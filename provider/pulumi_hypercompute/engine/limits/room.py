"""Judges whether a step has room under quota and reservations: before a deletion, and in pre-flight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...core.schema.usage import Usage, known, total_chips
from ...core.schema.values import counted
from ...errors import RefusedError
from ..stack_settings import NAMESPACE
from .step import Step, Usages, project_of
from .survey import Bound, Place, Survey

if TYPE_CHECKING:
    from ...core.gcp.connection import Cloud

Chips = Counter[Hashable]
"""By `Bound.key`."""
Bounds = Mapping[Place, list[Bound]]


def _places(project: str | None, usage: Usage) -> list[Place]:
    """Where its units may land, best first. It is empty if an unknown decides."""
    offers = usage.offers
    if not (project and usage.pool and usage.count):
        return []
    if not all(
        offer.unit.type and offer.unit.chips and offer.capacity and all(offer.zones) for offer in offers
    ):
        return []
    return [Place(project, usage.pool, offer, str(zone)) for offer in offers for zone in offer.zones]


def _fit(
    count: int, places: list[Place], bounds: Bounds, room: Callable[[Bound], int | None], *, at_best: bool
) -> tuple[int, Chips, list[Bound]]:
    """How many units fit, what they take, and the bounds that stop more. None is unlimited room.

    With `at_best` no offer takes room from another, which gives a number that no placement can beat.
    """
    left, taken, stops = count, Chips(), dict[Bound, None]()
    for offer in dict.fromkeys(place.offer for place in places):
        taken = Chips() if at_best else taken
        allowed, each = count if offer.most is None else offer.most, offer.unit.chips or 1
        for place in (place for place in places if place.offer == offer):
            units = wanted = min(left, allowed)
            for bound in bounds.get(place, ()):
                free = room(bound)
                if free is not None and (fits := max(free - taken[bound.key], 0) // each) < wanted:
                    units, stops[bound] = min(units, fits), None
            taken.update(dict.fromkeys(place.bound_keys(), units * each))
            left, allowed = left - units, allowed - units
    return count - left, taken, list(stops)


def _drawn(project: str | None, usages: Usages, *, surely: bool = False) -> Chips:
    """What they draw on each bound if they land where they prefer to, or with `surely` wherever they land."""
    drawn = Chips()
    for usage in usages:
        if (places := _places(project, usage)) and not (surely and places[1:]):
            drawn.update(
                _fit((usage.count or 0) - usage.dynamic, places, {}, lambda _: None, at_best=False)[1]
            )
    return drawn


@dataclass
class _Verdict:
    will_fail: list[str] = field(default_factory=list)
    may_fail: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    taken: Chips = field(default_factory=Chips)


def _judge(
    step: Step, survey: Survey, connect: Callable[[], Cloud], declared: Chips, added: Chips
) -> _Verdict:
    """`declared` is what the stack's other resources surely need, and `added` is to be added to the use."""
    project, declared = project_of(step.spec), declared.copy()
    placed = [(usage, _places(project, usage)) for usage in step.new.usage]
    bounds, unread = survey.bounds((place for _, places in placed for place in places), connect)
    verdict = _Verdict(unread=unread)

    def beside_stack(bound: Bound) -> int | None:
        return None if bound.doubt else bound.chips - declared[bound.key]

    def others(bound: Bound) -> int:
        return max(bound.used + added[bound.key] + verdict.taken[bound.key], declared[bound.key], 0)

    for usage, places in placed:
        if not places:
            continue
        count, each = (usage.count or 0) - usage.dynamic, min(p.offer.unit.chips or 1 for p in places)
        least = known(lambda: getattr(step.spec, "min_ready", None) or 0)  # Only a fleet can do with fewer.
        required = count if getattr(step.spec, "min_ready", None) is None else max(least or 0, 1)
        fits, _, stops = _fit(required, places, bounds, beside_stack, at_best=True)
        if fits < required and stops:
            beside = {bound: (declared[bound.key], "for the stack's other resources") for bound in stops}
            verdict.will_fail.append(_shortfall(step, required * each, beside))
        _, taken, stops = found = _fit(count, places, bounds, lambda b: b.chips - others(b), at_best=False)
        if found[0] < count and stops:
            beside = {bound: (others(bound), "in use or asked for") for bound in stops}
            verdict.may_fail.append(_shortfall(step, count * each, beside))
        verdict.taken.update(taken)
        declared.update(_drawn(project, (usage,), surely=True))
    return verdict


def _shortfall(step: Step, chips: int, stops: Mapping[Bound, tuple[int, str]]) -> str:
    reasons = [
        bound.text
        + (f", with {counted(taken, 'chip')} {how}" if taken and bound.chips else "")
        + (f" (though {bound.doubt})" if bound.doubt else "")
        for bound, (taken, how) in stops.items()
    ]
    why = "a quota or a reservation has no room for them" if step.is_secret else "; ".join(reasons)
    return f"it needs {counted(chips, 'chip')}, and {why}"


def check_successor(step: Step, survey: Survey, connect: Callable[[], Cloud]) -> Iterator[str]:
    """Refuses to give up running chips for a successor that is over a quota limit alone. Yields warnings."""
    verdict, noun = _judge(step, survey, connect, Chips(), Chips()), step.spec.noun
    if verdict.will_fail:
        raise RefusedError(
            f"The {noun} keeps its running chips, as their successor could not be created: "
            f"{verdict.will_fail[0]}.",
            "Undo the edit, or ask Google for more quota. To skip this check, run "
            f"`pulumi config set {NAMESPACE}preflight false`.",
        )
    for reason in verdict.may_fail:
        yield f"The {noun} gives up running chips, and their successor may fail: {reason}."
    if verdict.unread:
        yield f"The {noun} gives up running chips without a check of {_listed(step, verdict)}."


def _listed(step: Step, verdict: _Verdict) -> str:
    unread = (each.partition(" (")[0] for each in verdict.unread) if step.is_secret else verdict.unread
    return "; ".join(dict.fromkeys(unread))


class Preflight:
    """Sums the needs of the resources that one preview has seen so far."""

    def __init__(self) -> None:
        self._survey = Survey(preflight=True)
        self._declared, self._added = Chips(), Chips()
        self._unread: set[str] = set()

    def keep(self, step: Step) -> None:
        """Counts a resource that stays as it is."""
        self._declared.update(_drawn(project_of(step.spec), step.new.usage, surely=True))

    def check(self, step: Step, connect: Callable[[], Cloud]) -> Iterator[str]:
        """Counts a step, and yields its warnings. What is dead holds its quota until it is deleted."""
        existing = step.old.existing() if step.old else ()
        project = project_of(step.stored.spec) if step.stored else None
        self._added.subtract(_drawn(project, () if step.overlaps else existing))
        if step.replaces or step.rolls or total_chips(step.new.usage) > total_chips(existing):
            verdict = _judge(step, self._survey, connect, self._declared, self._added)
            self._added.update(verdict.taken)
            word, reasons = ("will", verdict.will_fail) if verdict.will_fail else ("may", verdict.may_fail)
            yield from (f"Pre-flight: the {step.spec.noun} {word} fail: {reason}." for reason in reasons)
            if not self._unread.issuperset(verdict.unread):
                self._unread.update(verdict.unread)
                yield f"Pre-flight did not check {_listed(step, verdict)}. This is said only once."
        else:
            self._added.update(_drawn(project_of(step.spec), step.new.usage))
        self.keep(step)
