"""An emulator in a process of its own, so that it shares no interpreter with what is being timed."""

import contextlib
import itertools
import json
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection
from multiprocessing.managers import BaseManager
from typing import Any, NamedTuple

from pulumi_hypercompute.emulator import Emulator, Exchange, Row, Scenario

_ID_PARAMETERS = ("nodeId", "queuedResourceId", "clusterId")


class Seen(NamedTuple):
    """One call, as the emulator saw it."""

    time: float
    reads: bool
    status: int
    creates: str | None
    """The short name of the node, queued resource, group or cluster that it asked for."""
    operation: str | None


class Served:
    def __init__(self, scenario: Scenario, waits: Sequence[float]) -> None:
        """Each create of one of those kinds takes the next of `waits`, if there are any."""
        self._emulator = Emulator(scenario=scenario).start()
        self._calls: list[Seen] = []
        self._waits = itertools.cycle(waits)
        self._emulator.on_exchange(self._note)
        self._next_wait()
        self._states: dict[str, tuple[str, float]] = {}
        if waits:
            threading.Thread(target=self._sample_states, daemon=True).start()

    def _sample_states(self) -> None:
        before = time.time()
        while True:
            now = time.time()
            for row in self._emulator.objects():
                name = row.name.rpartition("/")[2]
                if row.kind in ("queued-resource", "group") and self._states.get(name, "?")[0] != row.state:
                    self._states[name] = (row.state, before)
            before = now
            time.sleep(0.02)

    def states(self) -> dict[str, tuple[str, float]]:
        """Each queued resource's and group's state, and the last time at which it was seen in another."""
        return self._states

    def _note(self, call: Exchange) -> None:
        creates = next((call.query[key] for key in _ID_PARAMETERS if key in call.query), None)
        if call.method == "POST" and call.path.endswith("/instanceGroupManagers"):
            creates = call.body["name"]
        operation = call.response.get("name") if creates else None
        if operation:
            self._next_wait()
        reads = call.method == "GET" or call.path.endswith(("/listManagedInstances", "/wait"))
        self._calls.append(Seen(call.time, reads, call.status, creates, operation))
        self._emulator.clear_requests()

    def _next_wait(self) -> None:
        if wait := next(self._waits, None):
            durations = self._emulator.scenario.durations
            durations.node_create = durations.cluster_create = wait
            durations.queue_create = durations.group_create = wait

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
