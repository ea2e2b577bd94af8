"""Applies `maxChips`, `maxUsdPerHour`, `maxChipsReleased` and `allowedCapacities`."""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property

from ...catalog import price_file
from ...catalog.cost_wording import hourly
from ...catalog.costs import cost_of
from ...catalog.prices import priced_as
from ...catalog.units import vm_unit
from ...core.gcp.call import Clock
from ...core.schema.losses import Lost, total
from ...core.schema.spec import Spec
from ...core.schema.usage import Offer, total_chips, with_source
from ...core.schema.values import counted
from ...errors import CancelledError, RefusedError
from ...registry import SOURCE_KINDS
from ..stack_settings import NAMESPACE, StackSettings
from .ledger import Amount, Ledger, Line
from .snapshot import Entry, Snapshots
from .step import AnyHolder, Step, Usages, project_of

_ROUNDING = 1e-6
_START_WITHIN = 30
"""Seconds after which a planned shrink that has not begun is taken to have been skipped."""
_NEXT_WITHIN = 5
"""Seconds after which the resources that are yet to be planned are taken to be untargeted, or blocked."""
_LATER = (
    "A resource that this run removes counts until the end. To make room, remove or shrink it in an `up` of "
    "its own first."
)


class Budget:
    """The limits of one run."""

    def __init__(
        self,
        settings: StackSettings,
        snapshots: Snapshots,
        sources: dict[str, AnyHolder],
        clock: Clock,
        reserved_type: Callable[[str, str, str], str | None] | None,
    ) -> None:
        """`reserved_type` reads a reservation's machine type. A preview, which makes no call, has none."""
        self.settings, self._snapshots, self._sources, self._clock = settings, snapshots, sources, clock
        self._reserved_type = reserved_type
        self._prices = price_file.load(settings.prices if settings.max_usd_per_hour is not None else None)
        self._ledger = Ledger(self._weigh_entry)
        self._released: dict[str, int] = {}
        self._secret: set[str] = set()
        self._surge_hints: dict[str, list[str]] = {}
        self._to_come, self._in_planning, self._progress_at = 0, 0, clock.now()
        self._deferred: tuple[str, str] | None = None
        """The owner of the last step that was deferred, and what to call it."""
        self._uncounted: dict[str, set[str]] = {}
        """For a setting, the stored resources that its total leaves out."""

    @cached_property
    def _start(self) -> dict[str, Entry] | RefusedError:
        """The resources at the start of the run, by owner and by place. Only growth fails without them."""
        try:
            entries = self._snapshots.fresh()
        except RefusedError as error:
            return error
        current = [entry for entry in entries if entry.id and not entry.pending_delete]
        for entry in current:
            if entry.kind in SOURCE_KINDS:
                self._sources.setdefault(entry.id, entry.holder)
        self._ledger.open(entries)
        return {key: entry for entry in current for key in (entry.meta.owner, entry.place)}

    def find(self, owner: str, place: str) -> Entry | None:
        """What the state has of a resource that Pulumi presents as new, as it does under `--replace`."""
        with self._ledger.lock:
            if isinstance(start := self._start, RefusedError):
                if self.settings.max_chips_released is not None:
                    raise start
                return None
        return start.get(owner) or start.get(place)

    def plan(self, owner: str, old_owner: str, name: str, step: Step) -> Iterator[str]:
        """Refuses a step that would cross a limit, and otherwise counts it. Yields warnings."""
        with self._ledger.lock:
            start = self._start
            held = step.live.at_most() if step.live else ()
            steady = step.live.existing() if step.live and step.acquires else None
            before, after = self._weigh(held, step.spec), self._weigh(step.new.at_most(), step.spec)
            line = Line(
                frozenset({owner, old_owner}),
                step.stored.id if step.stored else "",
                before,
                after + before if step.overlaps else after,
                before if steady is None else self._weigh(steady, step.spec),
                self._clock.now(),
            )
            self._secret |= {owner} if step.is_secret else set()
            self._surge_hints[owner] = _explain_surge(step)
            self._judge_kinds(step, steady if steady is not None else step.live.usage if step.live else ())
            if grows := self._grows(line):
                if isinstance(start, RefusedError):
                    raise start
                others = self._ledger.planned_beside(line)
                if refusal := self._refusal(owner, line, others, step.overlaps):
                    # Pulumi deletes the dependents of a replacement at once, so that cannot wait.
                    urgent = step.replaces and (old_owner not in start or start[old_owner].has_dependents)
                    if urgent or self._is_settled(owner, line, others):
                        raise refusal
                    line.deferred, self._deferred = True, (owner, f'{step.spec.noun} "{name}"')
            self.release(old_owner, step)
            self._ledger.add(owner, line)
            left_out = {
                key: sorted(self._uncounted.pop(key)) for key in sorted(grows & self._uncounted.keys())
            }
        if line.deferred:
            yield (
                f"The {step.spec.noun} is within the stack's limits only if resources that this run has not "
                "reached yet shrink. It waits for them, and is refused if they do not."
            )
        for key, names in left_out.items():
            listed = ", ".join(names[:5]) + (", and others" if names[5:] else "")
            yield f"The total for {NAMESPACE}{key} leaves out what cannot be counted in: {listed}."

    @contextlib.contextmanager
    def reaching(self, owner: str, to_come: int) -> Iterator[None]:
        """Wraps the planning of a resource, after which the program has declared `to_come` more."""
        with self._ledger.lock:
            self._ledger.reached.add(owner)
            self._to_come, self._in_planning = to_come, self._in_planning + 1
        try:
            yield
        finally:
            with self._ledger.lock:
                self._in_planning, self._progress_at = self._in_planning - 1, self._clock.now()

    def refuse_deferred(self) -> None:
        """Fails a preview once it is clear that no room comes for a step that was let pass."""
        with self._ledger.lock:
            if self._deferred:
                owner, subject = self._deferred
                others = self._ledger.planned_beside(line := self._ledger.lines[owner])
                if not (refusal := self._refusal(owner, line, others)):
                    self._deferred = None
                elif self._is_settled(owner, line, others):
                    raise RefusedError(f"There is no room for the {subject}. {refusal.message}", refusal.hint)

    def _is_settled(self, owner: str, line: Line, others: Amount) -> bool:
        """Whether a step that does not fit would not, whatever the rest of the run does."""
        return self._to_come <= 0 or bool(self._refusal(owner, line, others - self._ledger.undecided(line)))

    def release(self, owner: str, step: Step) -> None:
        """Counts the running chips that a step gives up. What an unknown decides waits for `up`."""
        if (limit := self.settings.max_chips_released) is None:
            return
        losses = [loss for loss in step.released if loss.certain or not step.has_unknowns]
        uncounted = step.old and any(usage.chips() is None for usage in step.old.usage)
        setting = f"{NAMESPACE}maxChipsReleased"
        if any(loss.amount is None and (loss.certain or uncounted) for loss in losses):
            raise RefusedError(
                f"The {step.spec.noun} would give up chips that cannot be counted, and {setting} is {limit}.",
                f"To allow it, run `pulumi config rm {setting}` for this `up`.",
            )
        with self._ledger.lock:
            chips = max(total(losses, Lost.CHIPS), self._released.get(owner, 0))
            others = sum(self._released.values()) - self._released.get(owner, 0)
            if chips and chips + others > limit:
                beside = f", beside {others} that other resources give up in this run" if others else ""
                raise RefusedError(
                    f"The {step.spec.noun} would give up {counted(chips, 'running chip')}{beside}, and "
                    f"{setting} is {limit}. It was left as it is.",
                    f"To allow it, run `pulumi config set {setting} {chips + others}`.",
                )
            if chips:
                self._released[owner] = chips

    @contextlib.contextmanager
    def acting(self, owner: str, cancelled: Callable[[], bool]) -> Iterator[None]:
        """Wraps a create, an update, or a replacement's delete. After it, what the step frees is free."""
        if (line := self._ledger.lines.get(owner)) is None:
            yield
            return
        try:
            self._admit(owner, line, cancelled)
            line.running = True
            yield
            line.done = True
        except BaseException:
            line.failed = True
            raise
        finally:
            line.running = False

    def _admit(self, owner: str, line: Line, cancelled: Callable[[], bool]) -> None:
        """Growth that was planned on the room that a shrink frees waits for that shrink to end."""
        awaited: set[str] = set()
        while not line.admitted and self._grows(line):
            entries = self._snapshots.fresh()
            with self._ledger.lock:
                refusal = self._refusal(owner, line, self._ledger.held_beside(line, entries))
                if not refusal:
                    line.admitted = True
                    return
                if not awaited:
                    self._progress_at = self._clock.now()
                if not (awaited := self._freeing(line)):
                    raise refusal
            while self._freeing(line) >= awaited:
                if cancelled():
                    raise CancelledError("The run was interrupted.")
                self._clock.sleep(0.25)
        line.admitted = True

    def _freeing(self, beside: Line) -> set[str]:
        """The owners that may yet make room. "" stands for those that the run is about to reach."""
        with self._ledger.lock:
            since = self._clock.now() - _START_WITHIN
            expected = self._to_come > 0 and self._clock.now() - self._progress_at < _NEXT_WITHIN
            planning = self._in_planning or expected
            return ({""} if planning and beside.deferred else set()) | {
                owner
                for owner, line in self._ledger.lines.items()
                if line is not beside and line.will_free and (line.running or line.planned_at > since)
            }

    def _grows(self, line: Line) -> set[str]:
        more, settings = line.after - line.baseline, self.settings
        grown = {
            "maxChips": settings.max_chips is not None and more.chips > 0,
            "maxUsdPerHour": settings.max_usd_per_hour is not None and more.usd > _ROUNDING,
        }
        return set(filter(grown.get, grown))

    def _refusal(self, owner: str, line: Line, others: Amount, overlaps: bool = False) -> RefusedError | None:
        grows, own, settings = self._grows(line), line.after, self.settings
        if "maxChips" in grows and own.chips + others.chips > (settings.max_chips or 0):
            message = (
                f"The stack would hold {counted(own.chips + others.chips, 'chip')}, {own.chips} of them "
                f"in this resource, and {NAMESPACE}maxChips is {settings.max_chips}."
            )
        elif (
            "maxUsdPerHour" in grows
            and own.usd + others.usd > (most := settings.max_usd_per_hour or 0) + _ROUNDING
        ):
            figures = f"{hourly(own.usd + others.usd)}/h, {hourly(own.usd)}/h of it for this resource"
            figures = "too much with this resource" if owner in self._secret else f"up to {figures}"
            message = f"The stack would cost {figures}, and {NAMESPACE}maxUsdPerHour is {hourly(most)}."
        else:
            return None
        hints = [*self._surge_hints.get(owner, ()), "Ask for less, or raise the setting."]
        hints += ["The old one counts too, because of delete_before_replace=False."] if overlaps else []
        return RefusedError(message, " ".join([*hints, _LATER] if others.chips else hints))

    def _judge_kinds(self, step: Step, held: Usages) -> None:
        """Refuses growth in a kind of capacity that is not allowed, or that cannot be counted or priced."""
        settings, noun = self.settings, step.spec.noun
        wanted = self._resolved(step.new.usage, step.spec)
        held = () if step.overlaps else self._resolved(held, step.spec)
        if (allowed := settings.allowed_capacities) is not None:
            for offer in _grown(held, wanted, lambda offer: offer.capacity):
                if offer.capacity not in allowed and (offer.capacity or not step.has_unknowns):
                    kind = "other" if step.is_secret else offer.capacity
                    raise RefusedError(
                        f"The {noun} asks for {kind or 'an unknown kind of'} capacity, and "
                        f"{NAMESPACE}allowedCapacities has {', '.join(allowed) or 'none'}.",
                        "Pass capacity= with a kind that is allowed, or add this one to the setting.",
                    )
        for offer in _grown(
            held, wanted, lambda offer: (priced_as(offer.unit), offer.capacity, offer.regions)
        ):
            later = step.has_unknowns or (offer.reservation and not self._reserved_type)
            sized = all(usage.count is not None for usage in wanted if offer in usage.offers)
            if settings.max_chips is not None and not (offer.unit.chips and sized) and not later:
                raise RefusedError(
                    f"The {noun}'s chips cannot be counted, and {NAMESPACE}maxChips is {settings.max_chips}.",
                    "Check that the reservation exists, and that the caller may read it."
                    if offer.reservation
                    else "For a group, state machine_type= and target_size=. For a type that this library "
                    "does not know, upgrade it or remove the setting.",
                )
            if settings.max_usd_per_hour is not None:
                self._require_price(step, offer, wanted)

    def _require_price(self, step: Step, offer: Offer, wanted: Usages) -> None:
        alone = tuple(replace(usage, offers=(offer,)) for usage in wanted if offer in usage.offers)
        cost = cost_of(alone, self._prices)
        if cost.missing or (cost.unknown and not step.has_unknowns):
            what = "; ".join(() if step.is_secret else cost.missing)
            raise RefusedError(
                f"The {step.spec.noun} has no price{f' ({what})' if what else ''}, and "
                f"{NAMESPACE}maxUsdPerHour is {hourly(self.settings.max_usd_per_hour or 0)}.",
                "Give one in a CSV file with the columns accelerator,region,capacity,usd_per_hour, and run "
                f"`pulumi config set {NAMESPACE}prices FILE`."
                + ("" if cost.missing else " A group must state machine_type=, capacity= and target_size=."),
            )

    def _resolved(self, usages: Usages, spec: Spec) -> Usages:
        """A cluster's reserved nodes have the machine type of their reservation."""
        if self.settings.max_chips is None or self._reserved_type is None:
            return usages
        resolved = []
        for usage in usages:
            (offer, *others), project = usage.offers, project_of(spec)
            if others or offer.unit.type or not (offer.reservation and project and offer.zones[0]):
                resolved.append(usage)
            elif unit := vm_unit(self._reserved_type(offer.reservation, project, offer.zones[0])):
                resolved.append(replace(usage, offers=(replace(offer, unit=unit),)))
        return tuple(resolved)

    def _weigh(self, usages: Usages, spec: Spec) -> Amount:
        usd = 0.0 if self.settings.max_usd_per_hour is None else cost_of(usages, self._prices).peak
        return Amount(total_chips(self._resolved(usages, spec), peak=True), usd)

    def _weigh_entry(self, entry: Entry) -> Amount:
        usages = with_source(entry.holder, self._sources).at_most() if entry.is_live else ()
        if any(usage.chips() is None for usage in self._resolved(usages, entry.holder.spec)):
            self._uncounted.setdefault("maxChips", set()).add(entry.name)
        if self.settings.max_usd_per_hour is not None and not cost_of(usages, self._prices).is_whole:
            self._uncounted.setdefault("maxUsdPerHour", set()).add(entry.name)
        return self._weigh(usages, entry.holder.spec)


def _explain_surge(step: Step) -> list[str]:
    """Why a resource counts for more than its size, if it does."""
    usages = step.new.at_most()
    if not (extra := total_chips(usages, peak=True) - total_chips(usages)):
        return []
    causes = ["to roll (max_surge)"] if any(each.surge for each in usages) else []
    causes += ["to move back (move_back_after, cover)"] if any(each.move_back for each in usages) else []
    return [f"That includes {counted(extra, 'more chip')} that it may hold {' and '.join(causes)}."]


def _grown(before: Usages, after: Usages, key: Callable[[Offer], Hashable]) -> list[Offer]:
    """The offers of which there may be more than before, by chips or else by units."""

    def most(usages: Usages) -> Counter[Hashable]:
        found = Counter[Hashable]()
        for usage in usages:
            for each in set(map(key, usage.offers)):
                offers = tuple(offer for offer in usage.offers if key(offer) == each)
                alike = replace(usage, offers=offers, count=1 if usage.count is None else usage.count)
                found[each] += sum((offer.unit.chips or 1) * n for offer, n in alike.fill(_chips))
        return found

    more = most(after) - most(before)
    return [offer for usage in after for offer in usage.offers if key(offer) in more]


def _chips(offer: Offer) -> int:
    return offer.unit.chips or 0
