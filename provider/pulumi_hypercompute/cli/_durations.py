"""Reads an option that is a duration."""

from ..core.schema import values
from ..errors import HypercomputeError


def seconds_of(option: str, text: str) -> int:
    """At least one second."""
    try:
        seconds = values.seconds(text)
    except ValueError as error:
        raise HypercomputeError(f'{option} is "{text}": {error}.') from None
    if seconds < 1:
        raise HypercomputeError(f'{option} is "{text}".', "Give at least 1s.")
    return seconds
