"""The deadline, cancellation and messages of one create, read, update or delete, and the wait loop."""

from __future__ import annotations

import contextlib
import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from ...errors import CancelledError, TimedOutError
from ..schema.values import elapsed

T = TypeVar("T")

TICK = 1.5
"""Seconds between polls in the first minutes of a wait: 0.75 s of lag on average, at 40 reads a minute."""
READ_LIMIT = 90
"""Seconds of retrying for a read: longer than the minute after which rate limits refill."""
_SLOW_DOWN_AFTER = 300
_HEARTBEAT = 60
_MONOTONIC_ZERO = time.time() - time.monotonic()


class Clock(Protocol):
    def now(self) -> float:
        """Seconds, for deadlines and intervals. It never steps."""

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class SystemClock:
    interrupt: threading.Event = field(default_factory=threading.Event)
    """Setting it ends every sleep."""

    def now(self) -> float:
        return _MONOTONIC_ZERO + time.monotonic()

    def sleep(self, seconds: float) -> None:
        self.interrupt.wait(seconds)


@dataclass(frozen=True)
class Pending:
    """What a poll returns when it is too early. `state` goes on the resource's row."""

    state: str


def _ignore(_: str) -> None:
    pass


@dataclass
class Call:
    clock: Clock
    limit: float
    """Seconds that the whole call may take."""
    cancelled: Callable[[], bool] = lambda: False
    on_status: Callable[[str], None] = _ignore
    info: Callable[[str], None] = _ignore
    warn: Callable[[str], None] = _ignore
    due: float | None = None
    """During a repeated poll, when it fell due. A read that began since then is fresh enough to share."""
    unanswered: int = 0
    """How many of its requests got no clear answer, and so may have been acted on."""

    def __post_init__(self) -> None:
        self.started = self.clock.now()
        self._reported = ("", -math.inf)

    @property
    def remaining(self) -> float:
        return self.started + self.limit - self.clock.now()

    @property
    def wall_time(self) -> float:
        """Seconds since the epoch, for timestamps and ages. A simulated clock has only one time."""
        return time.time() if isinstance(self.clock, SystemClock) else self.clock.now()

    def afterwards(self, limit: float) -> Call:
        """A short call for a final read, which works even though this one was interrupted."""
        return replace(self, limit=limit, cancelled=lambda: False, on_status=_ignore, due=None)

    def report(self, state: str) -> None:
        """Shows a state when it changes, and otherwise once a minute."""
        now = self.clock.now()
        if state != self._reported[0] or now - self._reported[1] >= _HEARTBEAT:
            self._reported = (state, now)
            self.on_status(f"{state} ({elapsed(now - self.started)})")

    def conclude(self, state: str) -> None:
        """Replaces the status of a wait that has ended, which Pulumi would leave on the finished row."""
        if self._reported[0]:
            self.report(state)

    def stop_if_cancelled(self) -> None:
        if self.cancelled():
            raise CancelledError("The run was interrupted.")

    def timed_out(self, state: str) -> TimedOutError:
        return TimedOutError(
            f"Gave up after {elapsed(self.limit)}, with this status: {state}",
            "To allow more time, set custom_timeouts in the resource's options.",
        )

    def pause(self, seconds: float, state: str) -> None:
        """Sleeps, though not past the deadline. Raises if that has passed or the run is interrupted."""
        self.stop_if_cancelled()
        if self.remaining <= 0:
            raise self.timed_out(state)
        self.report(state)
        self.clock.sleep(max(0.001, min(seconds, self.remaining)))
        self.stop_if_cancelled()

    def back_off(self, attempt: int, state: str) -> None:
        """Pauses before retry number `attempt` (from 0), with jitter."""
        self.pause(min(0.5 * 2 ** min(attempt, 10), 30) * random.uniform(0.5, 1), state)

    def wait(self, poll: Callable[[], T | Pending]) -> T:
        """Polls until the answer is not Pending, with one last poll at the deadline.

        Polls fall on a grid that all waits in the process have in common, so that they can share a read.
        """
        began = self.clock.now()
        try:
            while isinstance(seen := poll(), Pending):
                now = self.clock.now()
                step = _interval(now - began)
                due = (math.floor(now / step + 0.01) + 1) * step
                self.pause(due - now, seen.state)
                self.due = min(due, self.clock.now())
            return seen
        finally:
            self.due = None

    @contextlib.contextmanager
    def unshared(self, really: bool = True) -> Iterator[None]:
        """Reads in this block go to Google, not to a list that waits share."""
        due, self.due = self.due, None if really else self.due
        try:
            yield
        finally:
            self.due = due

    def interruptibly(self, work: Callable[[], T]) -> T:
        """Runs blocking I/O on a thread that is abandoned on an interrupt, or well past the deadline."""
        self.stop_if_cancelled()
        result: futures.Future[T] = futures.Future()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        give_up = time.monotonic() + max(self.remaining, 0) + min(self.limit, 10)
        while not futures.wait([result], 0.1).done:
            self.stop_if_cancelled()
            if time.monotonic() > give_up:
                raise self.timed_out("waiting for Google to answer")
        return result.result()


def _interval(waited: float) -> float:
    """Quick at first, then a tick, then up to 2% of the wait; always a tick times a power of two."""
    if waited < TICK:
        return TICK / 4
    if waited < _SLOW_DOWN_AFTER:
        return TICK
    return TICK * 2.0 ** min(math.floor(math.log2(0.02 * waited / TICK)), 5)
