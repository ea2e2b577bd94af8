"""What concurrent calls share: a list call, a budget for side reads, and a backoff under a rate limit."""

import math
import random
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from .api_errors import ApiError, Cause, Json
from .call import TICK, Call

PATIENCE = 10
"""Seconds of real time after which nobody waits any longer for a list call's answer."""
_AFTER_FAILURE = 15
"""Seconds for which a list that failed is not tried again."""
_SIDE_READ_EVERY = 4
_SIDE_READ_BURST = 4
"""With the 40 lists, these two keep any minute of waiting under 60 reads."""


@dataclass
class _Listing:
    began: float
    overdue_at: float = field(default_factory=lambda: time.monotonic() + PATIENCE)
    ended: threading.Event = field(default_factory=threading.Event)
    items: dict[str, Json] = field(default_factory=dict)


def _next_poll_by(call: Call) -> float:
    now = call.clock.now()
    return now + TICK + 0.02 * (now - call.started)


class SharedList:
    """One collection, listed once a tick for all who wait on its members."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_poll: dict[str, float] = {}
        self._latest: _Listing | None = None
        self._resumes_at = -math.inf

    def read(self, call: Call, name: str, list_all: Callable[[], dict[str, Json]]) -> Json | None:
        """The member as of `call.due` or later. None means "ask for it alone", never "it is gone"."""
        if (listing := self._join(call, name, list_all)) is None:
            return None
        give_up = min(listing.overdue_at, time.monotonic() + call.remaining)
        while time.monotonic() < give_up and not listing.ended.wait(0.1):
            call.stop_if_cancelled()
        return listing.items.get(name)

    def _join(self, call: Call, name: str, list_all: Callable[[], dict[str, Json]]) -> _Listing | None:
        """A listing that is fresh enough for this poll. It starts one if another wait can share it."""
        now = call.clock.now()
        with self._lock:
            self._next_poll[name] = _next_poll_by(call)
            if call.due is None or now < self._resumes_at:
                return None
            if (latest := self._latest) and (latest.began >= call.due or not latest.ended.is_set()):
                return latest if latest.began >= call.due else None
            self._next_poll = {key: at for key, at in self._next_poll.items() if at + TICK >= now}
            if len(self._next_poll) < 2:
                return None
            self._latest = _Listing(now)
            threading.Thread(target=self._list, args=(self._latest, call, list_all), daemon=True).start()
            return self._latest

    def _list(self, listing: _Listing, call: Call, list_all: Callable[[], dict[str, Json]]) -> None:
        try:
            listing.items = list_all()
        except Exception as error:  # Each wait's own read reports whatever concerns its object.
            denied = isinstance(error, ApiError) and error.cause is Cause.PERMISSION
            self._resumes_at = math.inf if denied else call.clock.now() + _AFTER_FAILURE
        finally:
            listing.ended.set()


class SideReads:
    """A token bucket for the reads that no list can stand in for, served in the order of asking.

    A side read is one that cannot end a wait with success: it adds progress, or an early failure.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens = 0.0
        self._filled_at = -math.inf
        self._queue: dict[Hashable, float] = {}

    def allow(self, call: Call, what: str) -> bool:
        """Whether it may be sent now. If not, ask at every poll, which keeps its place in the queue."""
        if call.due is None or call.remaining <= 0:  # The first and the last poll of a wait see everything.
            return True
        with self._lock:
            now, reader = call.clock.now(), (id(call), what)
            self._queue = {key: at for key, at in self._queue.items() if key == reader or at + TICK >= now}
            earned = self._tokens + (now - self._filled_at) / _SIDE_READ_EVERY
            self._tokens, self._filled_at = min(earned, max(len(self._queue), _SIDE_READ_BURST)), now
            self._queue[reader] = _next_poll_by(call)
            if list(self._queue).index(reader) + 1 > self._tokens:
                return False
            self._tokens -= 1
            del self._queue[reader]
            return True

    def release_all(self) -> None:
        """Lets all that are queued read. For after a failure, which is likely to be theirs too."""
        with self._lock:
            self._tokens = max(self._tokens, len(self._queue))


class SharedBackoff:
    """Holds back every request of one kind while Google is limiting their rate."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resumes_at = -math.inf
        self._attempts = 0
        self._api_message = ""

    def wait(self, call: Call) -> None:
        while (remaining := self._resumes_at - call.clock.now()) > 0:
            call.pause(remaining * random.uniform(1, 1.5), f"backing off: {self._api_message}")

    def extend(self, call: Call, error: ApiError) -> None:
        with self._lock:
            now = call.clock.now()
            if now >= self._resumes_at:
                self._attempts = 0 if now > self._resumes_at + 60 else self._attempts
                self._resumes_at = now + min(2**self._attempts, 15)
                self._attempts += 1
            self._api_message = error.message
