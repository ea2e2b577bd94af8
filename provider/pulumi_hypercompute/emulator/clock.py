"""Clocks, and the APIs' formats for timestamps and durations."""

import threading
import time
from datetime import UTC, datetime, timedelta, timezone
from typing import Protocol

_PACIFIC = timezone(timedelta(hours=-8))


class Clock(Protocol):
    """What the emulator reads the time from."""

    def now(self) -> float:
        """Seconds since the epoch."""

    def advance(self, seconds: float) -> None:
        """Moves the clock forward."""


class ManualClock:
    """A clock that moves only when it is told to. It starts at the present unless given a start."""

    def __init__(self, start: float | None = None) -> None:
        self._now = float(int(time.time())) if start is None else start
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._now += max(seconds, 0)

    def sleep(self, seconds: float) -> None:
        self.advance(seconds)


class OffsetClock:
    """Real time, plus however far it has been advanced."""

    offset = 0.0
    _lock = threading.Lock()

    def now(self) -> float:
        return time.time() + self.offset

    def advance(self, seconds: float) -> None:
        with self._lock:
            self.offset += max(seconds, 0)


def utc(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def pacific(instant: float) -> str:
    """Compute Engine's own timestamps carry a Pacific offset."""
    return datetime.fromtimestamp(instant, _PACIFIC).isoformat(timespec="milliseconds")


def instant_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def seconds_of(duration: str) -> float:
    return float(duration.removesuffix("s"))
