"""Long-running operations, in the format of the TPU and cluster APIs and in Compute's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .api_errors import ApiError, Cause, Json, from_compute, from_status


@dataclass
class Operation:
    body: Json
    """The operation as last seen."""
    fetch: Callable[[], Json]
    describe: Callable[[Json], str] = lambda _: ""
    """Words for its progress, if the API reports any."""
    forgotten: bool = False

    @property
    def done(self) -> bool:
        return self.forgotten or self.body.get("done") is True or self.body.get("status") == "DONE"

    @property
    def error(self) -> ApiError | None:
        error = self.body.get("error")
        if error is None:
            return None
        if "status" in self.body:
            return from_compute(error.get("errors", []), self.body.get("httpErrorStatusCode", 0))
        return from_status(error)

    @property
    def progress(self) -> str:
        return "" if self.done else self.describe(self.body)

    def poll(self) -> None:
        """Reads it again, unless it is done. One that cannot be read counts as done: the object decides."""
        if self.done:
            return
        try:
            self.body = self.fetch()
        except ApiError as error:
            if error.cause not in (Cause.NOT_FOUND, Cause.PERMISSION):
                raise
            self.forgotten = True
