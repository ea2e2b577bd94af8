"""Compute Engine's own format for operations and their errors."""

from ...core.gcp.api_errors import BY_HTTP_STATUS, ApiError, Cause, Json, operation_error
from ...core.gcp.operations import Operation


class ComputeOperation(Operation):
    @property
    def done(self) -> bool:
        return self.forgotten or self.body.get("status") == "DONE"

    def parse_error(self, error: Json) -> ApiError:
        return from_compute(error.get("errors", []), self.body.get("httpErrorStatusCode", 0))


def from_compute(errors: list[Json], status: int = 0) -> ApiError:
    """The errors in an operation, or in the status of a group or its VMs, as one error."""
    text = "; ".join(
        dict.fromkeys(f"{error.get('code', '')}: {error.get('message', '')}" for error in errors)
    )
    if "PERMISSIONS_ERROR" in text:
        return operation_error(text, Cause.PERMISSION)
    internal = status >= 500 or "INTERNAL_ERROR" in text
    return operation_error(text, Cause.INTERNAL if internal else BY_HTTP_STATUS.get(status, Cause.OTHER))
