"""Answers API calls, one at a time, whatever carried them here."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from . import catalogue, faults, operations
from .calls import Call
from .clock import OffsetClock
from .clusters import clusters
from .compute import group_status as compute_status
from .compute import groups as compute_groups
from .errors import ApiError, Json
from .messages import camel
from .storage import StateFile
from .tpu import queued_resources as tpu_queue
from .world import World

HANDLER_MODULES = (catalogue, clusters, compute_groups, compute_status, tpu_queue)
"""Importing a module registers its calls."""
DROPPED = 0


@dataclass(frozen=True)
class Answer:
    status: int
    text: str
    fault: str | None = None


class Service:
    def __init__(self, world: World, state_file: StateFile | None) -> None:
        self.world = world
        self.state_file = state_file
        self.faults = faults.Faults()
        self.stopped = threading.Event()
        self.stopped.set()  # Until it is started, the state file is not its own to write.
        self._turn = threading.Condition()
        for fault in world.scenario.faults:
            self.faults.add(fault)

    @contextmanager
    def present(self, *, changing: bool = False) -> Iterator[World]:
        """The world as it is now, for one thread. Changes are saved before anybody hears of them."""
        with self._turn:
            self.world.settle()
            try:
                yield self.world
            finally:
                if changing:
                    self.world.settle()
                    self._turn.notify_all()
                if (changing or self.world.changed) and self.state_file and not self.stopped.is_set():
                    self.state_file.save(self.world)
                self.world.changed = False

    def stop(self) -> None:
        with self._turn:
            self.stopped.set()
            self._turn.notify_all()

    def answer(self, method: str, path: str, query: dict[str, str], body: Any) -> Answer:
        reading = method == "GET" or path.endswith(("/wait", "/listManagedInstances", ":getGuestAttributes"))
        with self.present(changing=not reading) as world:
            fault = self.faults.take(method, path, operation=False)
            kind = fault.kind if fault else None
            if kind in ("reset", "hang") or self.stopped.is_set():
                return Answer(DROPPED, "null", kind)
            spelled = {camel(key): value for key, value in query.items()}
            call = Call(
                world, method, path, spelled, body, lambda: self.faults.take(method, path, operation=True)
            )
            try:
                handler = call.locate()
                if fault and kind != "lose-reply":
                    raise faults.error_for(fault, call)
                call.check_location()
                if call.route == "POST operations/*/wait":
                    self._wait(call)
                status, result = 200, operations.repeated(call) or handler(call)
            except ApiError as error:
                status, result = error.code, envelope(error, path)
            if kind == "lose-reply":
                return Answer(DROPPED, "null", kind)
            return Answer(status, json.dumps(result), kind)

    def _wait(self, call: Call) -> None:
        """Compute's blocking wait. On a manual clock, which nobody would move, it returns at once."""
        world, deadline = self.world, time.monotonic() + self.world.scenario.longest_wait
        while isinstance(world.clock, OffsetClock) and not self.stopped.is_set():
            left = deadline - time.monotonic()
            if left <= 0 or operations.get_operation(call)["status"] == "DONE":
                return
            # The cap is for a clock that is advanced directly, which wakes nobody.
            self._turn.wait(min(left, 1.0, world.events[0].due - world.now if world.events else left))
            world.settle()


def envelope(error: ApiError, path: str) -> Json:
    return error.envelope("compute" if path.startswith(("/compute/", "/batch/compute")) else "")
