"""What concurrent calls share: one list call for many waits, and one backoff under a rate limit."""

import math
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .api_errors import ApiError, Cause, Json
from .call import TICK, Call

PATIENCE = 10
"""Seconds of real time after which nobody waits any longer for a list call's answer."""
_AFTER_FAILURE = 15
"""Seconds for which a list that failed is not tried again."""


@dataclass
class _Listing:
    began: float
    overdue_at: float = field(default_factory=lambda: time.monotonic() + PATIENCE)
    ended: threading.Event = field(default_factory=threading.Event)
    items: dict[str, Json] = field(default_factory=dict)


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
            self._next_poll[name] = now + TICK + 0.02 * (now - call.started)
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
