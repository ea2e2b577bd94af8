"""Classifies Google's errors by what the user or the driver should do about them."""

from __future__ import annotations

import enum
import json
import re
from typing import Any

from ...errors import HypercomputeError

Json = dict[str, Any]


class Cause(enum.Enum):
    """Why a request failed, with a label for messages and a hint at the next step."""

    def __init__(self, label: str, hint: str) -> None:
        self.label, self.hint = label, hint

    TRANSIENT = (
        "Google is not answering",
        "Try again; if it lasts, check the network and Google's status page.",
    )
    RATE_LIMIT = "rate limit", "Lower --parallel, or ask Google for a higher request quota."
    BUSY = "busy", "Another change is under way. Try again once it has ended."
    INTERNAL = "internal error at Google", "Run `pulumi up` again."
    NOT_FOUND = "not found", "Check the names that it refers to, and run `pulumi refresh`."
    EXISTS = "already exists", "Pick another name, or remove what holds this one."
    IN_USE = "in use", "Delete or repoint what uses it, then try again."
    STOCKOUT = "out of stock", "Try later, or in another zone, or with another kind of capacity."
    QUOTA = "out of quota", "Free some of that quota, or ask Google to raise it."
    NOT_OFFERED = "not offered there", "Pick a zone that offers this type."
    RESERVATION = "reservation problem", "Check the reservation's name, zone, type and free capacity."
    PERMISSION = (
        "permission denied",
        "Check that the API is enabled, the location exists, and the caller has the role.",
    )
    CREDENTIALS = (
        "credentials rejected",
        "Renew the credentials; `hypercompute doctor` shows which are in use.",
    )
    INVALID = "bad argument", "Correct the argument that Google names."
    OTHER = "failed", "Run `pulumi refresh`, then `pulumi up` again."


class ApiError(HypercomputeError):
    """An error from a Google API, with Google's own message."""

    def __init__(self, cause: Cause, api_message: str, hint: str = "", *, in_operation: bool = False) -> None:
        super().__init__(f"{cause.label}: {api_message}", hint or cause.hint)
        self.cause = cause
        self.api_message = api_message
        self.in_operation = in_operation

    def with_cause(self, cause: Cause, hint: str = "") -> ApiError:
        return ApiError(cause, self.api_message, hint, in_operation=self.in_operation)

    @property
    def is_zonal(self) -> bool:
        """Whether the same request might succeed in another zone."""
        zonal_quota = (
            self.cause is Cause.QUOTA and re.search(r"(?i)zone|region", self.api_message) is not None
        )
        return zonal_quota or self.cause in (Cause.STOCKOUT, Cause.NOT_OFFERED)


# One status code covers several causes, so the wording decides first. The order matters.
_WORDING = [
    (cause, re.compile(pattern, re.IGNORECASE))
    for cause, pattern in (
        (Cause.RATE_LIMIT, r"rate_?limit_?exceeded|requests per minute|/qps/"),
        (Cause.BUSY, r"unable to queue the operation|resource_?not_?ready|\bABORTED\b|conditionNotMet"),
        (Cause.BUSY, r"is not supported when state is"),
        (Cause.IN_USE, r"in_?use_?by_?another"),
        (Cause.QUOTA, r"quota_?exceeded|quota\b.{0,200}(exceeded|exhausted)|You have reached .{0,80} limit"),
        (
            Cause.RESERVATION,
            r"reserved capacity|reservation not found|specified reservation|target reservation",
        ),
        (Cause.STOCKOUT, r"no more capacity|RESOURCE_POOL_EXHAUSTED|INSUFFICIENT_CAPACITY|VM_MIN_COUNT_NOT"),
        (Cause.NOT_OFFERED, r"was not found in zone|not available in zone|does not exist in zone"),
        (Cause.INTERNAL, r"unable to complete the operation\. Please try again"),
    )
]
BY_HTTP_STATUS = {
    400: Cause.INVALID,
    401: Cause.CREDENTIALS,
    403: Cause.PERMISSION,
    404: Cause.NOT_FOUND,
    408: Cause.TRANSIENT,
    409: Cause.EXISTS,
    412: Cause.BUSY,
    429: Cause.RATE_LIMIT,
    500: Cause.TRANSIENT,
    502: Cause.TRANSIENT,
    503: Cause.TRANSIENT,
    504: Cause.TRANSIENT,
}
_BY_RPC_CODE = {
    3: Cause.INVALID,
    5: Cause.NOT_FOUND,
    6: Cause.EXISTS,
    7: Cause.PERMISSION,
    8: Cause.STOCKOUT,
    10: Cause.BUSY,
    **dict.fromkeys((2, 4, 13, 14), Cause.INTERNAL),
}


def _by_wording(text: str, otherwise: Cause) -> Cause:
    # Quoted parts are the user's own names and values, which must not affect the cause.
    unquoted = re.sub(r"'projects/[^']*'|\"[^\"]*\"", "", text)
    return next((cause for cause, pattern in _WORDING if pattern.search(unquoted)), otherwise)


def from_response(status: int, content: bytes) -> ApiError:
    """The error in an HTTP response."""
    try:
        error = json.loads(content)["error"]
        api_message = str(error["message"])
        parts = [*error.get("errors", []), *error.get("details", [])]
        codes = [error.get("status", ""), *(part.get("reason", "") for part in parts)]
    except (ValueError, KeyError, TypeError, AttributeError):
        # A proxy's or load balancer's page. Its 404 says nothing about the object.
        cause = Cause.OTHER if status in (404, 409) else BY_HTTP_STATUS.get(status, Cause.OTHER)
        return ApiError(cause, f"HTTP {status}, with a body that is not one of Google's errors")
    return ApiError(
        _by_wording(" ".join([*map(str, codes), api_message]), BY_HTTP_STATUS.get(status, Cause.OTHER)),
        api_message,
    )


def from_status(error: Json) -> ApiError:
    """The error in a google.rpc.Status, such as that of a failed operation."""
    return operation_error(error.get("message", ""), _BY_RPC_CODE.get(error.get("code", 0), Cause.OTHER))


def operation_error(api_message: str, otherwise: Cause) -> ApiError:
    """The error of a failed operation. `otherwise` is its cause unless the message names a better one."""
    return ApiError(
        _by_wording(api_message, otherwise), api_message or "no reason was given", in_operation=True
    )
