"""Follows one object through a create or update: what is waited for, and what outranks what."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from ...errors import HypercomputeError, RefusedError
from ..gcp.api_errors import ApiError, Cause
from ..gcp.call import Pending
from ..gcp.operations import Operation
from ..schema.differ import Difference
from ..schema.fields import dotted
from ..schema.owner_tags import OwnerTag
from ..schema.spec import CloudSpec
from .lifecycle import Lifecycle, Observed, Phase

GRACE = 30
"""Seconds for which an object and its operation may disagree before the object is believed."""
INTERNAL_RETRIES = 3
_OPERATION_CHECK = 300


class VanishedError(HypercomputeError):
    def __init__(self) -> None:
        super().__init__("It no longer exists.", "Run `pulumi up --refresh` to create it again.")


class NameTakenError(RefusedError):
    def __init__(self, observed: Observed[Any], ours: OwnerTag) -> None:
        whose = "was not made by this library"
        if observed.owner_tag:
            whose = "belongs to another " + (
                "resource of this stack" if observed.owner_tag.stack == ours.stack else "stack"
            )
        super().__init__(
            f"It already exists, {whose}, and was left untouched.",
            "Pick another name, or set adopt=True to take it over without a restart. "
            "If the resource was renamed, give it an alias.",
        )


class Tracker:
    def __init__(
        self, lifecycle: Lifecycle[Any], resource_id: str, spec: CloudSpec, owner_tag: OwnerTag
    ) -> None:
        self.lifecycle = lifecycle
        self.call = lifecycle.call
        self.id = resource_id
        self.spec = spec
        self.owner_tag = owner_tag
        self.uid: str | None = None
        self.observed: Observed[Any] | None = None
        """The object as last seen."""
        self.in_flight = False
        """Whether a request may have been accepted whose effect has not been seen."""
        self.changed = False
        """Whether a request is known to have had an effect."""

    def poll(self) -> Observed[Any] | None:
        """The object, or None if it is gone. A namesake is not the object."""
        observed = self.lifecycle.observe(self.id, self.spec)
        if observed and self.uid is None:
            if not (observed.owner_tag and observed.owner_tag.owner == self.owner_tag.owner):
                self.in_flight = False
                raise NameTakenError(observed, self.owner_tag)
            if observed.owner_tag.supersedes(self.owner_tag):  # A killed run got there first.
                self.owner_tag = OwnerTag.new(self.owner_tag.owner, after=observed.owner_tag)
        self.observed = observed if observed and self.uid in (None, observed.uid) else None
        if self.observed:
            self.uid = self.observed.uid
        return self.observed

    def _require(self) -> Observed[Any]:
        if (observed := self.poll()) is None:
            raise VanishedError
        return observed

    def create(self) -> None:
        """Creates the object and waits until it is usable."""
        for attempt in itertools.count():
            self.uid, self.in_flight = None, True
            try:
                self.await_ready(self._send_create())
                return
            except (ApiError, VanishedError) as error:
                cause = error.cause if isinstance(error, ApiError) else Cause.INTERNAL
                if self.poll():
                    raise
                self.in_flight &= isinstance(error, ApiError) and not error.in_operation
                # A vanished object had an operation whose answer was lost. Asking again gets the reason.
                if cause is not Cause.BUSY and (cause is not Cause.INTERNAL or attempt >= INTERNAL_RETRIES):
                    raise
                self.call.back_off(attempt, f"retrying: {error.message}")

    def _send_create(self) -> Operation | None:
        try:
            return self.lifecycle.create(self.spec, self.owner_tag)
        except RefusedError:
            self.in_flight = False
            raise
        except ApiError as error:
            # Whatever the error, an earlier try whose reply was lost may have made the object.
            if self.poll() or error.cause is Cause.EXISTS:
                return None
            self.in_flight = False
            raise

    def await_ready(self, operation: Operation | None = None) -> Observed[Any]:
        trusted = self.lifecycle.ready_without_operation
        since = _Since(self.call.clock.now)

        def poll() -> Observed[Any] | Pending:
            observed = self.poll()
            quiet = observed is not None and (
                observed.phase is Phase.PENDING or (trusted and observed.phase is Phase.READY)
            )
            if operation and not operation.done and (not quiet or self._poll_is_due(since)):
                operation.poll()
                if operation.done:
                    self.call.due = None  # The object must be read after its operation, not before.
                    observed = self.poll()
            error = operation.error if operation else None
            running = operation is not None and not operation.done
            phase = observed.phase if observed else None
            lasted = since.same("phase", phase)
            if observed and phase is Phase.READY and (trusted or not error or error.cause is Cause.INTERNAL):
                if error:
                    self.call.warn(f"It is usable, although its operation failed: {error.api_message}")
                if trusted or not running or lasted >= GRACE:
                    return observed
            elif error and not (phase is Phase.PENDING and error.cause is Cause.INTERNAL):
                raise error
            elif observed is None and (
                (self.uid and not running) or (lasted >= GRACE and (self.uid or not running))
            ):
                raise VanishedError
            elif observed and phase is not Phase.PENDING and not (running and lasted < GRACE):
                raise self._unusable(observed)
            return Pending(
                (operation and operation.progress) or (observed.detail if observed else "requested")
            )

        return self.call.wait(poll)

    def _poll_is_due(self, since: _Since) -> bool:
        """While the object shows work under way, its operation can add only progress or an early failure."""
        waited = since.same("wait", None)
        period = _OPERATION_CHECK if self.lifecycle.ready_without_operation else min(waited / 3, 60)
        return since.every("poll", period)

    def converge(self, remaining: Callable[[Observed[Any]], list[Difference]]) -> None:
        """Updates the object until `remaining` finds nothing and it carries our mark."""

        def work(observed: Observed[Any]) -> set[str]:
            due = {dotted(change.path) for change in remaining(observed)}
            if observed.owner_tag != self.owner_tag and self.lifecycle.can_retag(observed):
                due.add("its mark")
            if self.lifecycle.retries(observed):
                due.add("its failed operation")
            return due

        observed, failures = self.observed or self._require(), 0
        while before := work(observed):
            if not self.lifecycle.editable(observed):
                observed = self.call.wait(self._editable)
                continue
            try:
                self._step(observed, remaining(observed), lambda seen: work(seen) != before, before)
            except ApiError as error:
                done = work(observed := self._require()) != before
                self.in_flight &= not error.in_operation
                self.changed |= done or not self.lifecycle.atomic_update
                if done and (
                    self.lifecycle.ready_without_operation or error.cause in (Cause.INTERNAL, Cause.BUSY)
                ):
                    continue
                self.changed |= error.in_operation and not self.lifecycle.ready_without_operation
                failures += 1
                if error.cause is not Cause.BUSY and (
                    error.cause is not Cause.INTERNAL or failures > INTERNAL_RETRIES
                ):
                    raise
                self.call.back_off(failures, f"retrying: {error.message}")
            if self.call.remaining < 0 and work(self.observed or observed):
                raise self.call.timed_out("being updated")
            observed = self._require() if failures else self.observed or observed

    def _editable(self) -> Observed[Any] | Pending:
        observed = self._require()
        if self.lifecycle.editable(observed):
            return observed
        if observed.phase is not Phase.PENDING:
            raise self._unusable(observed)
        return Pending(observed.detail)

    def _step(
        self,
        observed: Observed[Any],
        changes: list[Difference],
        moved: Callable[[Observed[Any]], bool],
        todo: set[str],
    ) -> None:
        """Sends one update, and waits until it shows."""
        earlier, unanswered, self.in_flight = self.in_flight, self.call.unanswered, True
        try:
            operation = self.lifecycle.update(observed, self.spec, changes, self.owner_tag)
        except (RefusedError, ApiError):
            self.in_flight = earlier or self.call.unanswered > unanswered
            raise
        since = _Since(self.call.clock.now)

        def poll() -> bool | Pending:
            self.call.due = None  # The object must be read after its operation, not before.
            if operation:
                operation.poll()
                if error := operation.error:
                    raise error
            seen = self._require()
            running = operation is not None and not operation.done
            shows, ready = moved(seen), seen.phase is Phase.READY
            lasted = since.same("state", (running, shows, ready))
            if shows and (
                not running or (ready and (self.lifecycle.ready_without_operation or lasted >= GRACE))
            ):
                return True
            if seen.phase in (Phase.DEAD, Phase.DELETING) and lasted >= GRACE:
                raise self._unusable(seen)
            if not running and not shows and lasted >= GRACE and seen.phase is not Phase.PENDING:
                raise HypercomputeError(
                    f"Google accepted the change of {', '.join(sorted(todo))}, but has not applied it.",
                    "Run `pulumi up` to try again, or `pulumi up --replace URN` to replace the resource.",
                )
            return Pending((operation and operation.progress) or ("updating" if ready else seen.detail))

        self.call.wait(poll)
        self.in_flight, self.changed = False, True

    def remove(self, observed: Observed[Any]) -> None:
        """Deletes the object, and returns once it is gone."""
        self.uid, self.observed = observed.uid, observed
        failures = 0
        while self.observed:
            try:
                deleting = self.observed.phase is Phase.DELETING
                self._await_gone(None if deleting else self.lifecycle.delete(self.observed, self.spec))
            except ApiError as error:
                failures += 1
                # What used it may be on its way out in this same run, so "in use" gets a few tries too.
                patient = (
                    error.cause in (Cause.INTERNAL, Cause.IN_USE, Cause.NOT_FOUND)
                    and failures <= INTERNAL_RETRIES
                )
                if (seen := self.poll()) and seen.phase is not Phase.DELETING:
                    if error.cause is not Cause.BUSY and not patient:
                        raise
                    self.call.back_off(failures, f"retrying: {error.message}")
                    self.poll()
        self.in_flight = False

    def _await_gone(self, operation: Operation | None) -> None:
        """Returns when the object is gone, or when it is time to ask for its deletion again."""
        since = _Since(self.call.clock.now)
        pauses = itertools.count()

        def poll() -> bool | Pending:
            if (observed := self.poll()) is None:
                return True
            deleting = observed.phase is Phase.DELETING
            if operation and (not deleting or self._poll_is_due(since)):
                operation.poll()
                if error := operation.error:
                    raise error
            idle = not deleting and (operation is None or operation.done)
            if idle and next(pauses) and since.same("idle", True) >= 1:
                return True
            words = "deleting" if operation and not deleting else observed.detail
            return Pending((operation and operation.progress) or words)

        self.call.wait(poll)

    def _unusable(self, observed: Observed[Any]) -> HypercomputeError:
        hint = "Correct the cause, then run `pulumi up` again."
        if observed.phase is Phase.DEAD:
            replaced = self.spec.replaces_dead(observed.status)
            hint = "The next `pulumi up` replaces it." if replaced else self.spec.dead_hint
        elif observed.phase is Phase.DELETING:
            hint = "Once it is gone, `pulumi up --refresh` creates it again."
        return HypercomputeError(f"It is not usable: {observed.detail}", hint)


class _Since:
    """Stopwatches for one wait."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._marks: dict[str, tuple[object, float]] = {}

    def same(self, key: str, value: object) -> float:
        """For how long `key` has had this value."""
        if key not in self._marks or self._marks[key][0] != value:
            self._marks[key] = (value, self._now())
        return self._now() - self._marks[key][1]

    def every(self, key: str, seconds: float) -> bool:
        """True once in each period."""
        if due := self.same(key, None) >= seconds:
            del self._marks[key]
        return due
