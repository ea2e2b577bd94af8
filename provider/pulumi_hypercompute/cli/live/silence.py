"""Words for a zone that could not be read."""

from ...core.gcp.api_errors import ApiError, Cause
from ...errors import TimedOutError


def why_unread(location: str, error: ApiError | TimedOutError) -> str:
    """Raises an error that concerns every zone alike."""
    if isinstance(error, TimedOutError):
        last_try = error.message.partition("status: ")[2].removeprefix("retrying: ")
        return f"{location} does not answer ({last_try})"
    if error.cause is Cause.CREDENTIALS:
        raise error
    return f"{location} could not be read ({error.message})"
