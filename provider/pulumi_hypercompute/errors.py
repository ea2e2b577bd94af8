"""The errors that users see. Each has a message, and may have a hint that names the next step."""


class HypercomputeError(Exception):
    """A failure that is shown without a traceback."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class RefusedError(HypercomputeError):
    """The library declined to act, and changed nothing."""


class TimedOutError(HypercomputeError):
    """The time limit of a create, update or delete passed."""


class CancelledError(HypercomputeError):
    """The run was interrupted."""
