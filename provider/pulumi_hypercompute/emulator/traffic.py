"""The log of requests and their responses."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from werkzeug.datastructures import Headers

_MAX_EXCHANGES = 10_000
_MAX_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class Exchange:
    """One call and its answer."""

    method: str
    path: str
    query: dict[str, str]
    headers: Headers
    """Looked up in any letter case."""
    body: Any
    """The parsed JSON, or None."""
    status: int
    """0 when the connection was dropped instead."""
    response: Any
    time: float
    """On the emulator's clock."""
    fault: str | None = None


class Traffic:
    """Keeps the latest exchanges, within a bound on their number and size."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Exchange], None]] = []
        self._kept: deque[tuple[Exchange, int]] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, exchange: Exchange, size: int) -> None:
        with self._lock:
            self._kept.append((exchange, size))
            self._bytes += size
            while len(self._kept) > _MAX_EXCHANGES or self._bytes > _MAX_BYTES:
                self._bytes -= self._kept.popleft()[1]
        for listener in self.listeners:
            listener(exchange)

    def all(self) -> list[Exchange]:
        with self._lock:
            return [exchange for exchange, _ in self._kept]

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._bytes = 0
