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
from ..schema.differ import Differ, Difference, managed_fields_of
from ..schema.fields import Change, Flag, dotted
from ..schema.merging import merge_observed
from ..schema.owner_tags import OwnerTag
from ..schema.references import Location
from ..schema.spec import CloudSpec
from .drift_guard import check_adoption, check_update, edits
from .lifecycle import Lifecycle, Observed, Phase
from .state import Claims, DesiredState, PartialError, StoredState
from .tracker import GRACE, NameTakenError, Tracker, VanishedError

_FINAL_READ = 2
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

    def create(self, desired: DesiredState) -> StoredState:
        """Resumes, adopts or creates. Raises PartialError if it fails and something of ours exists."""
        with self._keeping_what_exists(desired, None):
            if not self._take_over(desired):
                tracker = self._place(desired)
                differ = Differ(Location.of(tracker.id), defaulted=desired.defaulted)
                tracker.converge(
                    lambda seen: edits(seen.spec, tracker.spec, differ, self.lifecycle.set_after_create)
                )
            return self._finish(desired)

    def update(self, stored: StoredState, desired: DesiredState) -> StoredState:
        spec = desired.spec.resolved_at(Location.of(stored.id))
        planned = spec.customize_diff(stored.spec, stored.differ(desired).compare(stored.spec, spec))
        self.claims.add(stored.id, stored.uid, stored.claim_id)
        if self._is_bookkeeping(stored, planned):
            managed_fields = managed_fields_of(spec, desired.defaulted) | (
                stored.managed_fields if stored.unfinished else set()
            )
            local = {change.path[0]: getattr(spec, change.path[0]) for change in planned}
            if stored.unfinished and not stored.dead:
                self.call.warn(
                    "Only its settings were saved. It is still unfinished; `pulumi up` resumes it."
                )
            return replace(
                stored,
                spec=stored.spec.replace(**local),
                managed_fields=frozenset(managed_fields),
                defaulted=desired.defaulted,
            )
        tracker, differ = Tracker(self.lifecycle, stored.id, spec, stored.owner_tag), stored.differ(desired)
        tracker.uid = stored.uid
        with self._keeping_what_exists(desired, stored):
            if observed := tracker.poll():
                check_update(observed, stored, spec, differ, planned)
                if observed.owner_tag and observed.owner_tag.supersedes(stored.owner_tag):
                    tracker.owner_tag = observed.owner_tag
            elif stored.unfinished != "create":
                raise VanishedError
            self._tracker = tracker  # Until here a failure has changed nothing, and saves nothing.
            if observed is None:
                self._create_again(tracker, desired)
            self.claims.add(stored.id, tracker.uid, tracker.owner_tag.claim_id)
            # Drift that no refresh has shown is not in the preview, so it is not undone either.
            paths = None if stored.unfinished else [dotted(change.path) for change in planned]
            tracker.converge(lambda seen: edits(seen.spec, spec, differ, paths))
            return self._finish(desired)

    def read(self, stored: StoredState) -> StoredState | None:
        """The record brought up to date, or None if its object is gone. It never waits."""
        observed = self.lifecycle.observe(stored.id, stored.spec)
        if observed is None:
            return None
        if not self._is_the_one(observed, stored):
            self.call.warn(f"{stored.id} {_NAMESAKE}")
            return None
        if (
            observed.owner_tag
            and observed.owner_tag.owner != stored.owner
            and observed.owner_tag.supersedes(stored.owner_tag)
        ):
            self.call.warn(
                f"Another resource has adopted {stored.id}. This one will not change or delete it."
            )
        self._pass_on_warnings(observed)
        settled = observed.phase is Phase.READY and (
            observed.owner_tag == stored.owner_tag or not self.lifecycle.can_retag(observed)
        )
        return replace(
            stored,
            spec=merge_observed(
                stored.spec, self.lifecycle.refreshed(observed, stored.spec), stored.differ(), drift=True
            ),
            status=observed.status,
            uid=observed.uid,
            dead=observed.detail if observed.phase is Phase.DEAD else None,
            unfinished=None if settled and self.lifecycle.ready_without_operation else stored.unfinished,
        )

    def get(self, resource_id: str) -> StoredState | None:
        """An object that belongs to somebody else, in full."""
        if (observed := self.lifecycle.observe(resource_id, None)) is None:
            return None
        return StoredState(
            id=resource_id, spec=observed.spec, status=observed.status, uid=observed.uid, owner=""
        )

    def delete(self, stored: StoredState) -> None:
        if stored.spec.deletion_policy == "ABANDON":
            self.call.warn(f'{stored.id} is left as it is, as its deletion_policy is "ABANDON".')
            return
        observed = self.call.wait(lambda: self._await_pending_create(stored))
        if observed is None:
            return
        if not self._is_the_one(observed, stored):
            self.call.warn(f"{stored.id} {_NAMESAKE}")
        elif self.claims.by_another(stored.id, observed.uid, stored.claim_id):
            self.call.info(f"{stored.id} is kept, as this stack goes on using it.")
        elif observed.owner_tag and observed.owner_tag.supersedes(stored.owner_tag):
            self.call.warn(
                f"{stored.id} is kept, as it was adopted or resumed after this state was written. "
                "If no stack holds it, `hypercompute orphans` shows how to remove it."
            )
        elif blocker := stored.spec.delete_blocker():
            raise blocker
        else:
            Tracker(self.lifecycle, stored.id, stored.spec, stored.owner_tag).remove(observed)

    def _await_pending_create(self, stored: StoredState) -> Observed[Any] | Pending | None:
        """The object. One that was asked for and never seen gets a while to appear."""
        observed = self.lifecycle.observe(stored.id, stored.spec)
        if observed is None and stored.uid is None and self.call.clock.now() - self.call.started < GRACE:
            return Pending("making sure that the interrupted create made nothing")
        return observed

    @staticmethod
    def _is_the_one(observed: Observed[Any], stored: StoredState) -> bool:
        if stored.uid is None:
            return observed.owner_tag is not None and observed.owner_tag.owner == stored.owner
        return observed.uid == stored.uid

    @staticmethod
    def _is_bookkeeping(stored: StoredState, planned: list[Difference]) -> bool:
        """Whether an update concerns the state alone."""
        if any(change.change is not Change.LOCAL for change in planned):
            return False
        if stored.dead:  # There is nothing to wait for.
            return True
        if any(change.field.has(Flag.WAITS) for change in planned):
            return False
        return not stored.unfinished or any(change.field.has(Flag.GUARD) for change in planned)

    def _create_again(self, tracker: Tracker, desired: DesiredState) -> None:
        try:
            tracker.create()
        except ApiError as error:
            if error.is_zonal and (len(desired.spec.placements()) > 1 or desired.spec.retries_stockouts()):
                hint = "An update cannot move it. Run `pulumi up --refresh` to try every zone again."
                raise error.with_cause(error.cause, hint) from None
            raise

    def _track(self, resource_id: str, spec: CloudSpec, owner_tag: OwnerTag) -> Tracker:
        self._tracker = Tracker(self.lifecycle, resource_id, spec, owner_tag)
        return self._tracker

    def _take_over(self, desired: DesiredState) -> bool:
        """Resumes or adopts an object that holds the name. False if the name is free, or has become so."""
        taken = [(spec, observed) for spec in desired.spec.placements() if (observed := self._settled(spec))]
        if not taken:
            return False
        ours = [pair for pair in taken if pair[1].owner_tag and pair[1].owner_tag.owner == desired.owner]
        spec, observed = (ours or taken)[0]
        resource_id, owner_tag = spec.resource_id(), OwnerTag.new(desired.owner, after=observed.owner_tag)
        if not ours and not spec.adopt:
            raise NameTakenError(observed, owner_tag)
        if observed.phase is Phase.DEAD and not ours:
            raise RefusedError(f"It cannot be adopted, as it is {observed.detail}", "Delete it first.")
        if observed.phase is Phase.DEAD and spec.replaces_dead(observed.status):
            self.call.info(f"Removing {resource_id}, which an earlier run left behind: {observed.detail}")
            Tracker(self.lifecycle, resource_id, spec, owner_tag).remove(observed)
            return False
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
            return False
        return True

    def _settled(self, spec: CloudSpec) -> Observed[Any] | None:
        """What holds a name, once any deletion under way has ended."""

        def poll() -> Observed[Any] | Pending | None:
            observed = self.lifecycle.observe(spec.resource_id(), spec)
            deleting = observed is not None and self.lifecycle.being_deleted(observed)
            return Pending("waiting for an earlier object of this name to go") if deleting else observed

        return self.call.wait(poll)

    def _place(self, desired: DesiredState) -> Tracker:
        """Creates the object in the first place that has room."""
        placements: list[CloudSpec] = desired.spec.placements()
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
                    self.call.report(f"{spec.location().zone_or_region}: {error.cause.value[0]}")
            short = any(error.cause is Cause.STOCKOUT for error in outcomes.values())
            if not (short and desired.spec.retries_stockouts() and self.call.remaining > _BETWEEN_ROUNDS):
                listed = "".join(f"\n  {zone}: {error.message}" for zone, error in outcomes.items())
                hints = dict.fromkeys(error.hint for error in outcomes.values())
                raise HypercomputeError(
                    f"No zone could take it, and nothing is left behind:{listed}", " ".join(hints)
                )
            self.call.pause(_BETWEEN_ROUNDS, "every zone is out of stock; going round again")

    def _finish(self, desired: DesiredState) -> StoredState:
        tracker = self._tracker
        assert tracker
        observed = (
            tracker.observed
            if tracker.observed and tracker.observed.phase is Phase.READY
            else tracker.await_ready()
        )
        self._pass_on_warnings(observed)
        return self._stored_state(desired, tracker, None)

    def _pass_on_warnings(self, observed: Observed[Any]) -> None:
        for warning in observed.warnings:
            self.call.warn(warning)

    @staticmethod
    def _stored_state(
        desired: DesiredState, tracker: Tracker, unfinished: str | None, before: StoredState | None = None
    ) -> StoredState:
        spec, observed = tracker.spec, tracker.observed
        managed_fields = frozenset(managed_fields_of(spec, desired.defaulted)) | (
            before.managed_fields if before else frozenset()
        )
        differ = Differ(Location.of(tracker.id), managed_fields, desired.defaulted)
        return StoredState(
            id=tracker.id,
            spec=merge_observed(spec, observed.spec, differ, drift=before is not None) if observed else spec,
            status=observed.status if observed else spec.Status(),
            owner=desired.owner,
            defaulted=desired.defaulted,
            uid=tracker.uid if observed else None,
            claim_id=tracker.owner_tag.claim_id,
            managed_fields=managed_fields,
            dead=observed.detail if observed and observed.phase is Phase.DEAD else None,
            unfinished=unfinished,
        )

    @contextlib.contextmanager
    def _keeping_what_exists(self, desired: DesiredState, before: StoredState | None) -> Iterator[None]:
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
            raise PartialError(error, stored, self.lifecycle.billing) from raw

    def _final_read(self, tracker: Tracker) -> None:
        tracker.lifecycle = type(self.lifecycle)(
            Cloud(self.lifecycle.cloud.connection, self.call.afterwards(_FINAL_READ))
        )
        with contextlib.suppress(Exception):
            tracker.poll()

    def _must_be_saved(self, tracker: Tracker, before: StoredState | None) -> bool:
        observed = tracker.observed
        if observed is None:
            return tracker.in_flight and tracker.uid is None
        if before is not None:
            unwell = observed.phase is not Phase.READY
            return bool(tracker.in_flight or tracker.changed or before.unfinished or unwell)
        # An adoption that has not begun leaves the object with its owner.
        is_ours = observed.owner_tag is not None and observed.owner_tag.owner == tracker.owner_tag.owner
        return is_ours or tracker.in_flight or tracker.changed
