"""The rules of ownership and of failure, once for every resource."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...errors import HypercomputeError, RefusedError
from ..gcp.api_errors import ApiError, Cause
from ..gcp.call import Pending
from ..gcp.connection import Cloud
from ..schema.differ import Differ, Difference, held_paths
from ..schema.fields import Change, Flag, dotted
from ..schema.merging import absorb
from ..schema.owner_tags import Mark
from ..schema.references import Place
from ..schema.spec import CloudSpec
from .drift_guard import edits, vet_takeover, vet_update
from .lifecycle import Lifecycle, Observed, Phase
from .state import Claims, Intent, PartialError, Record
from .tracker import GRACE, NameTakenError, Tracker, VanishedError

_LAST_LOOK = 2
_BETWEEN_ROUNDS = 30
_NAMESAKE = "is gone. The object that has its name now is not ours, and is left alone."


class Driver:
    """Runs one verb of one resource."""

    def __init__(
        self, lifecycle: Lifecycle[Any], claims: Claims, secret_paths: frozenset[str] = frozenset()
    ) -> None:
        self.lifecycle = lifecycle
        self.call = lifecycle.call
        self.claims = claims
        self.secret_paths = secret_paths
        self._tracker: Tracker | None = None

    def create(self, intent: Intent) -> Record:
        """Resumes, adopts or creates. Raises PartialError if it fails and something of ours exists."""
        with self._keeping_what_exists(intent, None):
            if not self._take_over(intent):
                tracker = self._place(intent)
                differ = Differ(Place.of(tracker.id), defaulted=intent.defaulted)
                tracker.converge(
                    lambda seen: edits(seen.spec, tracker.spec, differ, self.lifecycle.set_after_create)
                )
            return self._finish(intent)

    def update(self, record: Record, intent: Intent) -> Record:
        spec = intent.spec.placed(Place.of(record.id))
        planned = spec.revise(record.spec, record.differ(intent).compare(record.spec, spec))
        self.claims.add(record.id, record.uid, record.nonce)
        if self._is_bookkeeping(record, planned):
            held = held_paths(spec, intent.defaulted) | (record.held if record.unfinished else set())
            local = {change.path[0]: getattr(spec, change.path[0]) for change in planned}
            if record.unfinished and not record.dead:
                self.call.warn(
                    "Only its settings were saved. It is still unfinished; `pulumi up` resumes it."
                )
            return replace(
                record, spec=record.spec.but(**local), held=frozenset(held), defaulted=intent.defaulted
            )
        tracker, differ = Tracker(self.lifecycle, record.id, spec, record.mark), record.differ(intent)
        tracker.uid = record.uid
        with self._keeping_what_exists(intent, record):
            if found := tracker.look():
                vet_update(found, record, spec, differ, planned)
                if found.mark and found.mark.supersedes(record.mark):
                    tracker.mark = found.mark
            elif record.unfinished != "create":
                raise VanishedError
            self._tracker = tracker  # Until here a failure has changed nothing, and saves nothing.
            if found is None:
                self._create_again(tracker, intent)
            self.claims.add(record.id, tracker.uid, tracker.mark.nonce)
            # Drift that no refresh has shown is not in the preview, so it is not undone either.
            paths = None if record.unfinished else [dotted(change.path) for change in planned]
            tracker.converge(lambda seen: edits(seen.spec, spec, differ, paths))
            return self._finish(intent)

    def read(self, record: Record) -> Record | None:
        """The record brought up to date, or None if its object is gone. It never waits."""
        found = self.lifecycle.observe(record.id, record.spec)
        if found is None:
            return None
        if not self._is_the_one(found, record):
            self.call.warn(f"{record.id} {_NAMESAKE}")
            return None
        if found.mark and found.mark.owner != record.owner and found.mark.supersedes(record.mark):
            self.call.warn(
                f"Another resource has adopted {record.id}. This one will not change or delete it."
            )
        self._pass_on_warnings(found)
        settled = found.phase is Phase.READY and (
            found.mark == record.mark or not self.lifecycle.can_mark(found)
        )
        return replace(
            record,
            spec=absorb(
                record.spec, self.lifecycle.refreshed(found, record.spec), record.differ(), drift=True
            ),
            status=found.status,
            uid=found.uid,
            dead=found.detail if found.phase is Phase.DEAD else None,
            unfinished=None if settled and self.lifecycle.object_tells_all else record.unfinished,
        )

    def get(self, resource_id: str) -> Record | None:
        """An object that belongs to somebody else, in full."""
        if (found := self.lifecycle.observe(resource_id, None)) is None:
            return None
        return Record(id=resource_id, spec=found.spec, status=found.status, uid=found.uid, owner="")

    def delete(self, record: Record) -> None:
        if record.spec.deletion_policy == "ABANDON":
            self.call.warn(f'{record.id} is left as it is, as its deletion_policy is "ABANDON".')
            return
        found = self.call.wait(lambda: self._landed(record))
        if found is None:
            return
        if not self._is_the_one(found, record):
            self.call.warn(f"{record.id} {_NAMESAKE}")
        elif self.claims.by_another(record.id, found.uid, record.nonce):
            self.call.info(f"{record.id} is kept, as this stack goes on using it.")
        elif found.mark and found.mark.supersedes(record.mark):
            self.call.warn(
                f"{record.id} is kept, as it was adopted or resumed after this state was written. "
                "If no stack holds it, `hypercompute orphans` shows how to remove it."
            )
        elif obstacle := record.spec.deletion_obstacle():
            raise RefusedError(f"It was not deleted, as {obstacle}, run `pulumi up`, and then try again.")
        else:
            Tracker(self.lifecycle, record.id, record.spec, record.mark).remove(found)

    def _landed(self, record: Record) -> Observed[Any] | Pending | None:
        """The object. One that was asked for and never seen gets a while to appear."""
        found = self.lifecycle.observe(record.id, record.spec)
        if found is None and record.uid is None and self.call.clock.now() - self.call.started < GRACE:
            return Pending("making sure that the interrupted create made nothing")
        return found

    @staticmethod
    def _is_the_one(found: Observed[Any], record: Record) -> bool:
        if record.uid is None:
            return found.mark is not None and found.mark.owner == record.owner
        return found.uid == record.uid

    @staticmethod
    def _is_bookkeeping(record: Record, planned: list[Difference]) -> bool:
        """Whether an update concerns the state alone."""
        if any(change.change is not Change.LOCAL for change in planned):
            return False
        if record.dead:  # There is nothing to wait for.
            return True
        if any(change.field.has(Flag.WAITS) for change in planned):
            return False
        return not record.unfinished or any(change.field.has(Flag.GUARD) for change in planned)

    def _create_again(self, tracker: Tracker, intent: Intent) -> None:
        try:
            tracker.create()
        except ApiError as error:
            if error.is_local and (len(intent.spec.placements()) > 1 or intent.spec.keeps_trying()):
                hint = "An update cannot move it. Run `pulumi up --refresh` to try every zone again."
                raise error.recast(error.cause, hint) from None
            raise

    def _track(self, resource_id: str, spec: CloudSpec, mark: Mark) -> Tracker:
        self._tracker = Tracker(self.lifecycle, resource_id, spec, mark)
        return self._tracker

    def _take_over(self, intent: Intent) -> bool:
        """Resumes or adopts an object that holds the name. False if the name is free, or has become so."""
        taken = [(spec, found) for spec in intent.spec.placements() if (found := self._settled(spec))]
        if not taken:
            return False
        ours = [pair for pair in taken if pair[1].mark and pair[1].mark.owner == intent.owner]
        spec, found = (ours or taken)[0]
        resource_id, mark = spec.resource_id(), Mark.new(intent.owner, after=found.mark)
        if not ours and not spec.adopt:
            raise NameTakenError(found, mark)
        if found.phase is Phase.DEAD and not ours:
            raise RefusedError(f"It cannot be adopted, as it is {found.detail}", "Delete it first.")
        if found.phase is Phase.DEAD and spec.replaces_dead(found.status):
            self.call.info(f"Removing {resource_id}, which an earlier run left behind: {found.detail}")
            Tracker(self.lifecycle, resource_id, spec, mark).remove(found)
            return False
        differ = Differ(
            Place.of(resource_id), defaulted=intent.defaulted, strict=bool(ours) and not spec.adopt
        )
        for note in vet_takeover(found, spec, differ, self.secret_paths, resumed=bool(ours)):
            self.call.warn(note)
        self.call.info(
            f"Resuming {resource_id}, which an earlier run made." if ours else f"Adopting {resource_id}."
        )
        self.claims.add(resource_id, found.uid, mark.nonce)
        tracker = self._track(resource_id, spec, mark)
        tracker.uid, tracker.found = found.uid, found
        try:
            tracker.converge(lambda seen: edits(seen.spec, spec, differ))
            tracker.await_ready()
        except VanishedError:
            if not ours:
                raise
            return False
        return True

    def _settled(self, spec: CloudSpec) -> Observed[Any] | None:
        """What holds a name, once any deletion under way has ended."""

        def look() -> Observed[Any] | Pending | None:
            found = self.lifecycle.observe(spec.resource_id(), spec)
            deleting = found is not None and self.lifecycle.being_deleted(found)
            return Pending("waiting for an earlier object of this name to go") if deleting else found

        return self.call.wait(look)

    def _place(self, intent: Intent) -> Tracker:
        """Creates the object in the first place that has room."""
        placements: list[CloudSpec] = intent.spec.placements()
        mark = Mark.new(intent.owner)
        while True:
            outcomes: dict[str | None, ApiError] = {}
            for spec in placements:
                tracker = self._track(spec.resource_id(), spec, mark)
                try:
                    tracker.create()
                    return tracker
                except ApiError as raw:
                    error = self.lifecycle.explain(raw, spec)
                    if not error.is_local or (len(placements) == 1 and not spec.keeps_trying()):
                        raise error from None
                    if tracker.found:
                        tracker.remove(tracker.found)
                    outcomes[spec.place().location] = error
                    self.call.report(f"{spec.place().location}: {error.cause.value[0]}")
            short = any(error.cause is Cause.STOCKOUT for error in outcomes.values())
            if not (short and intent.spec.keeps_trying() and self.call.remaining > _BETWEEN_ROUNDS):
                listed = "".join(f"\n  {zone}: {error.message}" for zone, error in outcomes.items())
                hints = dict.fromkeys(error.hint for error in outcomes.values())
                raise HypercomputeError(
                    f"No zone could take it, and nothing is left behind:{listed}", " ".join(hints)
                )
            self.call.pause(_BETWEEN_ROUNDS, "every zone is out of stock; going round again")

    def _finish(self, intent: Intent) -> Record:
        tracker = self._tracker
        assert tracker
        found = (
            tracker.found if tracker.found and tracker.found.phase is Phase.READY else tracker.await_ready()
        )
        self._pass_on_warnings(found)
        return self._record(intent, tracker, None)

    def _pass_on_warnings(self, found: Observed[Any]) -> None:
        for warning in found.warnings:
            self.call.warn(warning)

    @staticmethod
    def _record(
        intent: Intent, tracker: Tracker, unfinished: str | None, before: Record | None = None
    ) -> Record:
        spec, found = tracker.spec, tracker.found
        held = frozenset(held_paths(spec, intent.defaulted)) | (before.held if before else frozenset())
        differ = Differ(Place.of(tracker.id), held, intent.defaulted)
        return Record(
            id=tracker.id,
            spec=absorb(spec, found.spec, differ, drift=before is not None) if found else spec,
            status=found.status if found else spec.Status(),
            owner=intent.owner,
            defaulted=intent.defaulted,
            uid=tracker.uid if found else None,
            nonce=tracker.mark.nonce,
            held=held,
            dead=found.detail if found and found.phase is Phase.DEAD else None,
            unfinished=unfinished,
        )

    @contextlib.contextmanager
    def _keeping_what_exists(self, intent: Intent, before: Record | None) -> Iterator[None]:
        try:
            yield
        except Exception as raw:
            if (tracker := self._tracker) is None:
                raise
            error = self.lifecycle.explain(raw, tracker.spec) if isinstance(raw, ApiError) else raw
            self._last_look(tracker)
            if not self._must_be_saved(tracker, before):
                raise error from raw.__cause__
            verb = (before.unfinished or "update") if before else "create"
            record = self._record(intent, tracker, verb, before)
            raise PartialError(error, record, self.lifecycle.billing) from raw

    def _last_look(self, tracker: Tracker) -> None:
        tracker.lifecycle = type(self.lifecycle)(
            Cloud(self.lifecycle.cloud.connection, self.call.afterwards(_LAST_LOOK))
        )
        with contextlib.suppress(Exception):
            tracker.look()

    def _must_be_saved(self, tracker: Tracker, before: Record | None) -> bool:
        found = tracker.found
        if found is None:
            return tracker.in_flight and tracker.uid is None
        if before is not None:
            unwell = found.phase is not Phase.READY
            return bool(tracker.in_flight or tracker.changed or before.unfinished or unwell)
        # An adoption that has not begun leaves the object with its owner.
        is_ours = found.mark is not None and found.mark.owner == tracker.mark.owner
        return is_ours or tracker.in_flight or tracker.changed
