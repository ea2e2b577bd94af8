"""Decides, from one poll of an object and its operation, whether a wait goes on."""

import enum
from dataclasses import dataclass

from ..gcp.api_errors import Cause
from .lifecycle import Phase

GRACE = 30
"""Seconds for which an object and its operation may disagree before the object is believed."""


class Verdict(enum.Enum):
    WAIT = enum.auto()
    DONE = enum.auto()
    OPERATION_FAILED = enum.auto()
    VANISHED = enum.auto()
    UNUSABLE = enum.auto()
    NOT_APPLIED = enum.auto()


@dataclass(frozen=True, kw_only=True)
class Poll:
    phase: Phase | None
    """None if the object was not found."""
    running: bool
    """Whether its operation is under way."""
    stable_for: float
    """Seconds for which polls have given this same result."""
    ready_without_operation: bool


def judge_readiness(poll: Poll, failure: Cause | None, *, seen: bool) -> Verdict:
    """`failure` is why the operation failed, and `seen` whether the object has ever been found."""
    stable, conclusive = poll.stable_for >= GRACE, poll.ready_without_operation
    # An internal error says nothing about the object, which may still become ready.
    if poll.phase is Phase.READY and (conclusive or failure in (None, Cause.INTERNAL)):
        return Verdict.DONE if conclusive or stable or not poll.running else Verdict.WAIT
    if poll.phase is Phase.PENDING and failure in (None, Cause.INTERNAL):
        return Verdict.WAIT
    if failure:
        return Verdict.OPERATION_FAILED
    if poll.phase is None:
        gone = (seen and stable) if poll.running else (seen or stable)
        return Verdict.VANISHED if gone else Verdict.WAIT
    return Verdict.WAIT if poll.running and not stable else Verdict.UNUSABLE


def judge_update(poll: Poll, *, applied: bool) -> Verdict:
    """`applied` is whether the object shows the update."""
    stable = poll.stable_for >= GRACE
    ready = poll.phase is Phase.READY and (poll.ready_without_operation or stable)
    if applied and (ready or not poll.running):
        return Verdict.DONE
    if stable and poll.phase in (Phase.DEAD, Phase.DELETING):
        return Verdict.UNUSABLE
    if stable and not poll.running and poll.phase is not Phase.PENDING:
        return Verdict.NOT_APPLIED
    return Verdict.WAIT
