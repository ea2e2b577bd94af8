"""A long-running operation, in the format of google.longrunning."""

from collections.abc import Callable
from dataclasses import dataclass

from .api_errors import ApiError, Cause, Json, from_status


@dataclass
class Operation:
    body: Json
    """The operation as last seen."""
    fetch: Callable[[], Json]
    describe: Callable[[Json], str] = lambda _: ""
    """Describes its progress, if the API reports any."""
    forgotten: bool = False

    @property
    def done(self) -> bool:
        return self.forgotten or self.body.get("done") is True

    @property
    def error(self) -> ApiError | None:
        return self.parse_error(self.body["error"]) if "error" in self.body else None

    def parse_error(self, error: Json) -> ApiError:
        return from_status(error)

    @property
    def progress(self) -> str:
        return "" if self.done else self.describe(self.body)

    def poll(self) -> None:
        """Reads it again. One that has expired or may not be read counts as done, with no error."""
        if self.done:
            return
        try:
            self.body = self.fetch()
        except ApiError as error:
            if error.cause not in (Cause.NOT_FOUND, Cause.PERMISSION):
                raise
            self.forgotten = True
