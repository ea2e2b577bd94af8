"""API errors, in Compute Engine's format and in that of Google's newer APIs."""

import secrets
from typing import Any

Json = dict[str, Any]

# HTTP status -> (canonical status, Compute Engine's reason)
_NAMES = {
    400: ("INVALID_ARGUMENT", "invalid"),
    403: ("PERMISSION_DENIED", "forbidden"),
    404: ("NOT_FOUND", "notFound"),
    409: ("ALREADY_EXISTS", "alreadyExists"),
    412: ("FAILED_PRECONDITION", "conditionNotMet"),
    413: ("INVALID_ARGUMENT", "requestTooLarge"),
    429: ("RESOURCE_EXHAUSTED", "rateLimitExceeded"),
    500: ("INTERNAL", "internalError"),
    501: ("UNIMPLEMENTED", "notImplemented"),
    502: ("UNAVAILABLE", "badGateway"),
    503: ("UNAVAILABLE", "backendError"),
    504: ("DEADLINE_EXCEEDED", "backendError"),
}
_MAX_MESSAGE = 2000


class EmulatorError(Exception):
    """A method or command of the emulator cannot be carried out. The message says why."""


class ApiError(Exception):
    """An HTTP error for the client."""

    def __init__(
        self, code: int, message: str, *, status: str = "", reason: str = "", detail: Json | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message[:_MAX_MESSAGE]
        self.status = status or _NAMES[code][0]
        self.reason = reason or _NAMES[code][1]
        self.detail = detail

    def envelope(self, path: str) -> Json:
        error: Json = {"code": self.code, "message": self.message}
        if path.startswith(("/compute/", "/batch/compute")):
            domain = "usageLimits" if self.reason == "rateLimitExceeded" else "global"
            error["errors"] = [{"message": self.message, "domain": domain, "reason": self.reason}]
        else:
            error["status"] = self.status
        if self.detail:
            error["details"] = [self.detail]
        return {"error": error}


def detail(kind: str, **fields: Any) -> Json:
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def error_info(reason: str, **fields: Any) -> Json:
    return detail("ErrorInfo", reason=reason, domain="googleapis.com", **fields)


def with_eid(message: str) -> str:
    """The TPU service ends its own messages with an id that differs every time."""
    return f"{message} [EID: 0x{secrets.randbits(64):x}]"


def tpu_bad_request(message: str) -> ApiError:
    return ApiError(400, with_eid(f"Cloud TPU received a bad request. {message}"))


def tpu_bad_field(field: str, value: object, why: str) -> ApiError:
    return tpu_bad_request(f'The field "{field}" cannot be "{value}": {why}')


def invalid_field(field: str, value: object, why: str) -> ApiError:
    return ApiError(400, f"Invalid value for field '{field}': '{value}'. {why}")


def _about(code: int, api: str, name: str, what: str) -> ApiError:
    if api == "compute":
        return ApiError(code, f"The resource '{name}' {what}")
    return ApiError(code, f"Resource '{name}' {what}", detail=detail("ResourceInfo", resourceName=name))


def not_found(api: str, name: str) -> ApiError:
    return _about(404, api, name, "was not found")


def already_exists(api: str, name: str) -> ApiError:
    return _about(409, api, name, "already exists")


def busy(api: str, name: str) -> ApiError:
    if api == "compute":
        return ApiError(400, f"The resource '{name}' is not ready", reason="resourceNotReady")
    return ApiError(409, "unable to queue the operation", status="ABORTED")


def not_emulated(what: str) -> ApiError:
    return ApiError(501, f"{what} is not emulated. docs/emulated-calls.md lists the calls that are.")
