"""What concurrent calls share: one list call for many waits, and one backoff under a rate limit."""

import math
import random
import threading
from collections.abc import Callable

from .api_errors import ApiError, Cause, Json
from .call import TICK, Call


class SharedList:
    """One collection, listed once a tick for all who wait on its members."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_poll: dict[str, float] = {}
        self._items: dict[str, Json] = {}
        self._listed_at = -math.inf
        self._denied = False

    def read(self, call: Call, name: str, list_all: Callable[[], dict[str, Json]]) -> Json | None:
        """The member as of `call.due` or later. None means "ask for it alone", never "it is gone"."""
        now = call.clock.now()
        with self._lock:
            self._next_poll[name] = now + TICK + 0.02 * (now - call.started)
            if call.due is None or self._denied:
                return None
            if self._listed_at < call.due:
                self._next_poll = {key: at for key, at in self._next_poll.items() if at + TICK >= now}
                if len(self._next_poll) < 2:
                    return None
                try:
                    self._items, self._listed_at = list_all(), now
                except ApiError as error:
                    self._denied = error.cause is Cause.PERMISSION
                    return None
            return self._items.get(name)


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
