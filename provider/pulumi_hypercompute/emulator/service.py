"""Answers API calls one at a time, applying injected faults and saving the state file."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from . import billing, clusters, compute, incidents, locations, operations, quotas, tpu  # noqa: F401 (importing registers the routes)
from .calls import Call, permission_denied, rate_limited
from .clock import OffsetClock
from .errors import ApiError, busy, tpu_bad_request
from .messages import camel
from .scenario import Fault
from .state_file import StateFile
from .store import Store

_VERBS = {"GET": "get", "POST": "create", "PATCH": "update", "PUT": "update", "DELETE": "delete"}
_OUTAGES = {
    "500": "Internal error encountered.",
    "502": "The server encountered a temporary error and could not complete your request.",
    "503": "The service is currently unavailable.",
    "504": "The request did not complete within the time allowed.",
}
DROPPED = 0


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    fault: str | None = None


class Service:
    def __init__(self, store: Store, state_file: StateFile | None) -> None:
        self.store = store
        self.state_file = state_file
        self.stopped = threading.Event()
        self.stopped.set()  # It must not write the state file before it has the lock.
        self._lock = threading.Condition()

    @contextmanager
    def transaction(self, *, changing: bool = False) -> Iterator[Store]:
        """Locks the store and brings it up to date. Changes are saved before the block ends."""
        with self._lock:
            self.store.run_due_events()
            incidents.apply_scenario(self.store)
            try:
                yield self.store
            finally:
                if changing:
                    self.store.run_due_events()
                    self._lock.notify_all()
                if (changing or self.store.changed) and self.state_file and not self.stopped.is_set():
                    self.state_file.save(self.store)
                self.store.changed = False

    def stop(self) -> None:
        with self._lock:
            self.stopped.set()
            self._lock.notify_all()

    def answer(self, method: str, path: str, query: dict[str, str], body: Any) -> Reply:
        reading = method == "GET" or path.endswith(("/wait", "/listManagedInstances", ":getGuestAttributes"))
        with self.transaction(changing=not reading) as store:
            fault = store.faults.take(method, path, operation=False)
            kind = fault.kind if fault else None
            if kind in ("reset", "hang") or self.stopped.is_set():
                return Reply(DROPPED, "null", kind)
            call = Call(store, method, path, {camel(key): value for key, value in query.items()}, body)
            try:
                handler = call.resolve_route()
                if fault and kind != "lose-reply":
                    raise _injected_error(fault, call)
                call.check_location()
                if call.route == "POST operations/*/wait":
                    self._wait(call)
                status, result = 200, operations.replay(call) or handler(call)
            except ApiError as error:
                status, result = error.code, error.envelope(path)
            if kind == "lose-reply":
                return Reply(DROPPED, "null", kind)
            return Reply(status, json.dumps(result), kind)

    def _wait(self, call: Call) -> None:
        """Blocks until a Compute operation is done. On a manual clock it returns at once."""
        store, deadline = self.store, time.monotonic() + self.store.scenario.longest_wait
        while isinstance(store.clock, OffsetClock) and not self.stopped.is_set():
            left = deadline - time.monotonic()
            if left <= 0 or operations.get_operation(call)["status"] == "DONE":
                return
            # The cap is for a clock that is advanced directly, which notifies no thread.
            self._lock.wait(min(left, 1.0, store.events[0].due - store.now if store.events else left))
            store.run_due_events()


def _injected_error(fault: Fault, call: Call) -> ApiError:
    if fault.kind in _OUTAGES:
        error = ApiError(int(fault.kind), _OUTAGES[fault.kind])
    elif fault.kind == "permission":
        verb = "list" if call.method == "GET" and len(call.segments) == 1 else _VERBS.get(call.method, "get")
        error = permission_denied(call, f"{call.segments[0] if call.segments else 'locations'}.{verb}")
    elif fault.kind == "bad-request":
        why = "The request has an invalid argument."
        error = tpu_bad_request(why) if call.api == "tpu" else ApiError(400, why)
    elif fault.kind == "412":
        why = f"Constraint constraints/compute.trustedImageProjects violated for project {call.project}."
        error = ApiError(412 if call.api == "compute" else 400, why, status="FAILED_PRECONDITION")
    elif fault.kind == "quota":
        why = "Quota 'GPUS_ALL_REGIONS' exceeded. Limit: 0.0 globally."
        error = ApiError(403 if call.api == "compute" else 429, why, reason="quotaExceeded")
    elif fault.kind == "busy":
        error = busy(call.api, "/".join([call.parent, *call.segments[:2]]))
    else:
        error = rate_limited(call, int(fault.kind[:3]))
    if fault.message:
        error.message = fault.message
        error.detail = None if fault.kind == "429" else error.detail
    return error
