"""Compute Engine's own format for operations."""

from ...core.gcp.api_errors import ApiError, Json, from_compute
from ...core.gcp.operations import Operation


class ComputeOperation(Operation):
    @property
    def done(self) -> bool:
        return self.forgotten or self.body.get("status") == "DONE"

    def parse_error(self, error: Json) -> ApiError:
        return from_compute(error.get("errors", []), self.body.get("httpErrorStatusCode", 0))
