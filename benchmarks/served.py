"""An emulator in a process of its own, so that it shares no interpreter with what is being timed."""

import contextlib
import itertools
import json
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection
from multiprocessing.managers import BaseManager
from typing import Any, NamedTuple

from pulumi_hypercompute.emulator import Emulator, Exchange, Row, Scenario


class Seen(NamedTuple):
    """One call, as the emulator saw it."""

    time: float
    method: str
    status: int
    creates: str | None
    """The short name of the node or cluster that it asked for."""
    operation: str | None


class Served:
    def __init__(self, scenario: Scenario, waits: Sequence[float]) -> None:
        """Each create of a node or cluster takes the next of `waits`, if there are any."""
        self._emulator = Emulator(scenario=scenario).start()
        self._calls: list[Seen] = []
        self._waits = itertools.cycle(waits)
        self._emulator.on_exchange(self._note)
        self._next_wait()

    def _note(self, call: Exchange) -> None:
        creates = call.query.get("nodeId") or call.query.get("clusterId")
        operation = call.response.get("name") if creates else None
        if operation:
            self._next_wait()
        self._calls.append(Seen(call.time, call.method, call.status, creates, operation))
        self._emulator.clear_requests()

    def _next_wait(self) -> None:
        if wait := next(self._waits, None):
            durations = self._emulator.scenario.durations
            durations.node_create = durations.cluster_create = wait

    def address(self) -> str:
        return self._emulator.address

    def pid(self) -> int:
        return os.getpid()

    def objects(self) -> list[Row]:
        return self._emulator.objects()

    def take_calls(self) -> list[Seen]:
        """The calls since it was last asked."""
        calls, self._calls = self._calls, []
        return calls


class _Manager(BaseManager):
    Served: type[Served]


_Manager.register("Served", Served)


@contextlib.contextmanager
def serve(scenario: Scenario, waits: Sequence[float] = ()) -> Iterator[Served]:
    with _Manager(ctx=multiprocessing.get_context("spawn")) as manager:
        yield manager.Served(scenario, waits)


def request(address: str, method: str, path: str, body: object = None) -> Any:
    """The thinnest client, so that a call's time is mostly the emulator's."""
    with contextlib.closing(HTTPConnection(address, timeout=60)) as connection:
        text = None if body is None else json.dumps(body)
        connection.request(method, path, text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        raise RuntimeError(f"{method} {path} answered {response.status}: {answer}")
    return answer
