"""Faults that have been injected, and the errors that they stand for."""

import re
from dataclasses import dataclass

from .calls import Call, denied, rate_limited
from .errors import ApiError, tpu_bad_request
from .scenario import Fault

_VERBS = {"GET": "get", "POST": "create", "PATCH": "update", "PUT": "update", "DELETE": "delete"}
_OUTAGES = {
    "500": "Internal error encountered.",
    "502": "The server encountered a temporary error and could not complete your request.",
    "503": "The service is currently unavailable.",
    "504": "The request did not complete within the time allowed.",
}


@dataclass
class _Armed:
    fault: Fault
    seen: int = 0


class Faults:
    def __init__(self) -> None:
        self._armed: list[_Armed] = []

    def add(self, fault: Fault) -> None:
        self._armed.append(_Armed(fault))

    def clear(self) -> None:
        self._armed.clear()

    def take(self, method: str, path: str, *, operation: bool) -> Fault | None:
        """The first fault that is due. Those after it do not see the call, so faults can be queued up."""
        for armed in self._armed:
            fault = armed.fault
            if ("operation" in fault.kind) != operation or fault.method not in (None, method):
                continue
            spent = fault.times is not None and armed.seen >= fault.skip + fault.times
            if spent or not re.search(fault.path or "", path):
                continue
            armed.seen += 1
            if armed.seen > fault.skip:
                return fault
        return None


def error_for(fault: Fault, call: Call) -> ApiError:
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
