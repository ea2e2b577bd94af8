"""Creates, updates, reads and deletes any resource, under the rules of ownership and of partial failure."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic, cast

from ...errors import HypercomputeError, RefusedError
from ..gcp.api_errors import ApiError, Cause
from ..gcp.call import Pending
from ..gcp.connection import Cloud
from ..schema.differ import Differ, Difference, managed_fields_of
from ..schema.fields import Change, Flag, dotted
from ..schema.merging import merge_observed
from ..schema.owner_tags import OwnerTag
from ..schema.references import Location
from ..schema.values import counted
from .drift_guard import check_adoption, check_update, edits
from .lifecycle import Lifecycle, Observed, Phase, Read, S, T
from .state import Claims, DesiredState, PartialError, StoredState
from .tracker import NameTakenError, Tracker, VanishedError
from .verdicts import GRACE

_FINAL_READ = 2
_BETWEEN_ROUNDS = 30
_NAME_REUSED = "{} is gone. The object that has its name now is not ours, and is left alone."


class Driver(Generic[S, T]):
    """Runs one verb of one resource."""

    def __init__(
        self, lifecycle: Lifecycle[S, T], claims: Claims, secret_paths: frozenset[str] = frozenset()
    ) -> None:
        self.lifecycle = lifecycle
        self.call = lifecycle.call
        self.claims = claims
        self.secret_paths = secret_paths
        self._tracker: Tracker[S, T] | None = None

    def create(self, desired: DesiredState[S]) -> StoredState[S, T]:
        """Resumes, adopts or creates. Raises PartialError if it fails and something of ours exists."""
        with self._saving_partial_state(desired, None):
            if (tracker := self._resume_or_adopt(desired)) is None:
                tracker = self._create_in_any_zone(desired)
                differ = Differ(Location.of(tracker.id), defaulted=desired.defaulted)
                tracker.converge(lambda seen: edits(seen.spec, tracker.spec, differ, seen.set_after_create))
            return self._finish(tracker, desired)

    def update(self, stored: StoredState[S, T], desired: DesiredState[S]) -> StoredState[S, T]:
        spec = desired.spec.resolved_at(Location.of(stored.id))
        planned = spec.customize_diff(stored.spec, stored.differ(desired).compare(stored.spec, spec))
        self.claims.add(stored.id, stored.uid, stored.claim_id)
        if self._changes_state_only(stored, planned):
            return self._save_settings(stored, replace(desired, spec=spec), planned)
        tracker, differ = Tracker(self.lifecycle, stored.id, spec, stored.owner_tag), stored.differ(desired)
        tracker.uid = stored.uid
        with self._saving_partial_state(desired, stored):
            if observed := tracker.observe():
                check_update(observed, stored, spec, differ, planned)
                if observed.owner_tag and observed.owner_tag.supersedes(stored.owner_tag):
                    tracker.owner_tag = observed.owner_tag
            elif stored.unfinished != "create":
                raise VanishedError(spec.noun)
            self._tracker = tracker  # Until here a failure has changed nothing, and saves nothing.
            if observed is None:
                self._create_again(tracker, desired)
            self.claims.add(stored.id, tracker.uid, tracker.owner_tag.claim_id)
            # Drift that no refresh has shown is not in the preview, so it is not undone either.
            paths = None if stored.unfinished else [dotted(change.path) for change in planned]
            tracker.converge(lambda seen: edits(seen.spec, spec, differ, paths))
            return self._finish(tracker, desired)

    def read(self, stored: StoredState[S, T]) -> StoredState[S, T] | None:
        """The stored state brought up to date, or None if its object is gone. It never waits."""
        if (observed := self.lifecycle.observe(stored.id, stored.spec, Read.REFRESH)) is None:
            return None
        if not self._is_same_object(observed, stored):
            self.call.warn(_NAME_REUSED.format(stored.id))
            return None
        if observed.owner != stored.owner and observed.claimed_since(stored.owner_tag):
            self.call.warn(
                f"Another resource has adopted {stored.id}. This one will not change or delete it."
            )
        self._show_warnings(observed)
        if (count := observed.machines) and count.running < count.declared:
            self.call.warn(
                f"The {stored.spec.noun} has {count.running} of {counted(count.declared, count.unit)} "
                f"running. Its status is: {observed.detail}"
            )
        tagged = observed.owner_tag == stored.owner_tag or not observed.can_retag
        finished = tagged and observed.phase is Phase.READY and observed.ready_without_operation
        return replace(
            stored,
            spec=merge_observed(stored.spec, observed.spec, stored.differ(), drift=True),
            status=observed.status,
            uid=observed.uid,
            dead=observed.detail if observed.phase is Phase.DEAD else None,
            unfinished=None if finished else stored.unfinished,
        )

    def get(self, resource_id: str) -> StoredState[S, T] | None:
        """Reads an object that this stack does not manage, for `.get()`."""
        if (observed := self.lifecycle.observe(resource_id, None, Read.FULL)) is None:
            return None
        return StoredState(
            id=resource_id, spec=observed.spec, status=observed.status, uid=observed.uid, owner=""
        )

    def delete(self, stored: StoredState[S, T]) -> None:
        if stored.spec.deletion_policy == "ABANDON":
            self.call.warn(f'{stored.id} is left as it is, as its deletion_policy is "ABANDON".')
            return
        if (observed := self.call.wait(lambda: self._await_pending_create(stored))) is None:
            pass
        elif not self._is_same_object(observed, stored):
            self.call.warn(_NAME_REUSED.format(stored.id))
        elif self.claims.by_another(stored.id, observed.uid, stored.claim_id):
            self.call.info(f"{stored.id} is kept, as this stack goes on using it.")
        elif observed.claimed_since(stored.owner_tag):
            self.call.warn(
                f"{stored.id} is kept, as it was adopted or resumed after this state was written. "
                "If no stack holds it, `hypercompute orphans` shows how to remove it."
            )
        elif blocker := stored.spec.delete_blocker():
            raise blocker
        else:
            Tracker(self.lifecycle, stored.id, stored.spec, stored.owner_tag).remove(observed)
        self.call.conclude("done")

    def _await_pending_create(self, stored: StoredState[S, T]) -> Observed[S, T] | Pending | None:
        """Reads the object. After an interrupted create, it is given GRACE seconds to appear."""
        observed = self.lifecycle.observe(stored.id, stored.spec, Read.FULL)
        if observed is None and stored.uid is None and self.call.clock.now() - self.call.started < GRACE:
            return Pending("making sure that the interrupted create made nothing")
        return observed

    @staticmethod
    def _is_same_object(observed: Observed[S, T], stored: StoredState[S, T]) -> bool:
        return observed.owner == stored.owner if stored.uid is None else observed.uid == stored.uid

    @staticmethod
    def _changes_state_only(stored: StoredState[S, T], planned: list[Difference]) -> bool:
        """Whether an update concerns the state alone."""
        if any(change.change is not Change.LOCAL for change in planned):
            return False
        if stored.dead:  # There is nothing to wait for.
            return True
        if any(change.field.has(Flag.WAITS) for change in planned):
            return False
        return not stored.unfinished or any(change.field.has(Flag.GUARD) for change in planned)

    def _save_settings(
        self, stored: StoredState[S, T], desired: DesiredState[S], planned: list[Difference]
    ) -> StoredState[S, T]:
        managed = frozenset(managed_fields_of(desired.spec, desired.defaulted))
        if stored.unfinished:
            managed |= stored.managed_fields
            if not stored.dead:
                self.call.warn(
                    f"Only its settings were saved. The {stored.unfinished} of this {stored.spec.noun} is "
                    "still unfinished; `pulumi up` resumes it."
                )
        spec = stored.spec.replace(**{c.path[0]: getattr(desired.spec, c.path[0]) for c in planned})
        return replace(stored, spec=spec, managed_fields=managed, defaulted=desired.defaulted)

    def _create_again(self, tracker: Tracker[S, T], desired: DesiredState[S]) -> None:
        try:
            tracker.create()
        except ApiError as error:
            if error.is_zonal and (len(desired.spec.placements()) > 1 or desired.spec.retries_stockouts()):
                hint = "An update cannot change zones. Run `pulumi up --refresh` to try every zone again."
                raise error.with_cause(error.cause, hint) from None
            raise

    def _track(self, resource_id: str, spec: S, owner_tag: OwnerTag) -> Tracker[S, T]:
        self._tracker = Tracker(self.lifecycle, resource_id, spec, owner_tag)
        return self._tracker

    def _resume_or_adopt(self, desired: DesiredState[S]) -> Tracker[S, T] | None:
        """Resumes or adopts an object that holds the name. None if the name is free, or has become so."""
        taken = [
            (spec, observed) for spec in desired.spec.placements() if (observed := self._await_deletion(spec))
        ]
        if not taken:
            return None
        ours = [pair for pair in taken if pair[1].owner == desired.owner]
        spec, observed = (ours or taken)[0]
        resource_id, owner_tag = spec.resource_id(), OwnerTag.new(desired.owner, after=observed.owner_tag)
        if not ours and not spec.adopt:
            raise NameTakenError(spec.noun, observed.owner_tag, owner_tag)
        if observed.phase is Phase.DEAD and not ours:
            raise RefusedError(f"A dead {spec.noun} cannot be adopted: {observed.detail}", "Delete it first.")
        if observed.phase is Phase.DEAD and spec.replaces_dead(observed.status):
            self.call.info(f"Removing {resource_id}, which an earlier run left behind: {observed.detail}")
            Tracker(self.lifecycle, resource_id, spec, owner_tag).remove(observed)
            return None
        differ = Differ(
            Location.of(resource_id), defaulted=desired.defaulted, strict=bool(ours) and not spec.adopt
        )
        for note in check_adoption(observed, spec, differ, self.secret_paths, resumed=bool(ours)):
            self.call.warn(note)
        self.call.info(
            f"Resuming {resource_id}, which an earlier run made." if ours else f"Adopting {resource_id}."
        )
        self.claims.add(resource_id, observed.uid, owner_tag.claim_id)
        tracker = self._track(resource_id, spec, owner_tag)
        tracker.uid, tracker.observed = observed.uid, observed
        try:
            tracker.converge(lambda seen: edits(seen.spec, spec, differ))
            tracker.await_ready()
        except VanishedError:
            if not ours:
                raise
            return None
        return tracker

    def _await_deletion(self, spec: S) -> Observed[S, T] | None:
        """Waits for any deletion under way, and returns the object that then has the spec's name."""

        def poll() -> Observed[S, T] | Pending | None:
            observed = self.lifecycle.observe(spec.resource_id(), spec, Read.BEFORE_CREATE)
            deleting = observed is not None and observed.phase is Phase.DELETING
            return Pending("waiting for an earlier object of this name to go") if deleting else observed

        return self.call.wait(poll)

    def _create_in_any_zone(self, desired: DesiredState[S]) -> Tracker[S, T]:
        """Creates the object in the first zone that has room."""
        placements = desired.spec.placements()
        owner_tag = OwnerTag.new(desired.owner)
        while True:
            outcomes: dict[str | None, ApiError] = {}
            for spec in placements:
                tracker = self._track(spec.resource_id(), spec, owner_tag)
                try:
                    tracker.create()
                    return tracker
                except ApiError as raw:
                    error = self.lifecycle.explain(raw, spec)
                    if not error.is_zonal or (len(placements) == 1 and not spec.retries_stockouts()):
                        raise error from None
                    if tracker.observed:
                        tracker.remove(tracker.observed)
                    outcomes[spec.location().zone_or_region] = error
                    self.call.report(f"{spec.location().zone_or_region}: {error.cause.label}")
            stockout = any(error.cause is Cause.STOCKOUT for error in outcomes.values())
            if not (stockout and desired.spec.retries_stockouts() and self.call.remaining > _BETWEEN_ROUNDS):
                listed = "".join(f"\n  {zone}: {error.message}" for zone, error in outcomes.items())
                hints = dict.fromkeys(error.hint for error in outcomes.values())
                raise HypercomputeError(
                    f"No zone could take the {desired.spec.noun}, and nothing is left behind:{listed}",
                    " ".join(hints),
                )
            self.call.pause(_BETWEEN_ROUNDS, "every zone is out of stock; trying them again")

    def _finish(self, tracker: Tracker[S, T], desired: DesiredState[S]) -> StoredState[S, T]:
        if (observed := tracker.observed) is None or observed.phase is not Phase.READY:
            observed = tracker.await_ready()
        self._show_warnings(observed)
        return self._stored_state(desired, tracker, None)

    def _show_warnings(self, observed: Observed[S, T]) -> None:
        for warning in observed.warnings:
            self.call.warn(warning)
        self.call.conclude(observed.detail)

    @staticmethod
    def _stored_state(
        desired: DesiredState[S],
        tracker: Tracker[S, T],
        unfinished: str | None,
        before: StoredState[S, T] | None = None,
    ) -> StoredState[S, T]:
        spec, observed = tracker.spec, tracker.observed
        managed_fields = frozenset(managed_fields_of(spec, desired.defaulted)) | (
            before.managed_fields if before else frozenset()
        )
        differ = Differ(Location.of(tracker.id), managed_fields, desired.defaulted)
        return StoredState(
            id=tracker.id,
            spec=merge_observed(spec, observed.spec, differ, drift=before is not None) if observed else spec,
            status=observed.status if observed else cast(T, spec.Status()),
            owner=desired.owner,
            defaulted=desired.defaulted,
            uid=tracker.uid if observed else None,
            claim_id=tracker.owner_tag.claim_id,
            managed_fields=managed_fields,
            dead=observed.detail if observed and observed.phase is Phase.DEAD else None,
            unfinished=unfinished,
        )

    @contextlib.contextmanager
    def _saving_partial_state(
        self, desired: DesiredState[S], before: StoredState[S, T] | None
    ) -> Iterator[None]:
        try:
            yield
        except Exception as raw:
            if (tracker := self._tracker) is None:
                raise
            error = self.lifecycle.explain(raw, tracker.spec) if isinstance(raw, ApiError) else raw
            self._final_read(tracker)
            if not self._must_be_saved(tracker, before):
                raise error from raw.__cause__
            verb = (before.unfinished or "update") if before else "create"
            stored = self._stored_state(desired, tracker, verb, before)
            raise PartialError(error, stored) from raw

    def _final_read(self, tracker: Tracker[S, T]) -> None:
        tracker.lifecycle = type(self.lifecycle)(
            Cloud(self.lifecycle.cloud.connection, self.call.afterwards(_FINAL_READ))
        )
        with contextlib.suppress(Exception):
            tracker.observe()

    def _must_be_saved(self, tracker: Tracker[S, T], before: StoredState[S, T] | None) -> bool:
        observed = tracker.observed
        if observed is None:
            return tracker.in_flight and tracker.uid is None
        if before is not None:
            not_ready = observed.phase is not Phase.READY
            return bool(tracker.in_flight or tracker.changed or before.unfinished or not_ready)
        # An adoption that has not begun leaves the object with its owner.
        return observed.owner == tracker.owner_tag.owner or tracker.in_flight or tracker.changed
