"""Answers API calls one at a time, applying injected faults and saving the state file."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from . import clusters, compute, locations, operations, tpu  # noqa: F401 (importing registers the routes)
from .calls import Call, denied, rate_limited
from .clock import OffsetClock
from .errors import ApiError, tpu_bad_request
from .messages import camel
from .scenario import Fault
from .storage import StateFile
from .world import World

_VERBS = {"GET": "get", "POST": "create", "PATCH": "update", "PUT": "update", "DELETE": "delete"}
_OUTAGES = {
    "500": "Internal error encountered.",
    "502": "The server encountered a temporary error and could not complete your request.",
    "503": "The service is currently unavailable.",
    "504": "The request did not complete within the time allowed.",
}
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
        self.stopped = threading.Event()
        self.stopped.set()  # It must not write the state file before it has the lock.
        self._turn = threading.Condition()

    @contextmanager
    def present(self, *, changing: bool = False) -> Iterator[World]:
        """Locks the store and brings it up to date. Changes are saved before the block ends."""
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
            fault = world.faults.take(method, path, operation=False)
            kind = fault.kind if fault else None
            if kind in ("reset", "hang") or self.stopped.is_set():
                return Answer(DROPPED, "null", kind)
            call = Call(world, method, path, {camel(key): value for key, value in query.items()}, body)
            try:
                handler = call.locate()
                if fault and kind != "lose-reply":
                    raise _injected_error(fault, call)
                call.check_location()
                if call.route == "POST operations/*/wait":
                    self._wait(call)
                status, result = 200, operations.repeated(call) or handler(call)
            except ApiError as error:
                status, result = error.code, error.envelope(path)
            if kind == "lose-reply":
                return Answer(DROPPED, "null", kind)
            return Answer(status, json.dumps(result), kind)

    def _wait(self, call: Call) -> None:
        """Blocks until a Compute operation is done. On a manual clock it returns at once."""
        world, deadline = self.world, time.monotonic() + self.world.scenario.longest_wait
        while isinstance(world.clock, OffsetClock) and not self.stopped.is_set():
            left = deadline - time.monotonic()
            if left <= 0 or operations.get_operation(call)["status"] == "DONE":
                return
            # The cap is for a clock that is advanced directly, which notifies no thread.
            self._turn.wait(min(left, 1.0, world.events[0].due - world.now if world.events else left))
            world.settle()


def _injected_error(fault: Fault, call: Call) -> ApiError:
    if fault.kind in _OUTAGES:
        error = ApiError(int(fault.kind), _OUTAGES[fault.kind])
    elif fault.kind == "permission":
        verb = "list" if call.method == "GET" and len(call.segments) == 1 else _VERBS.get(call.method, "get")
        error = denied(call, f"{call.segments[0] if call.segments else 'locations'}.{verb}")
    elif fault.kind == "bad-request":
        why = "The request has an invalid argument."
        error = tpu_bad_request(why) if call.api == "tpu" else ApiError(400, why)
    else:
        error = rate_limited(call, int(fault.kind[:3]))
    if fault.message:
        error.message = fault.message
        error.detail = None if fault.kind == "429" else error.detail
    return error
