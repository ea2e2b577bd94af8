"""Parses `valid_after` and `valid_until`: a timestamp, or a duration from the create."""

import datetime
from typing import Any

from ...core.schema import values

_LONGEST = 3650 * 86400
_FIX = 'give a duration such as "7d" or "168h", or a time with its zone such as "2030-01-31T18:00:00Z"'


def normalize(value: Any) -> str:
    word = values.text(value)
    try:
        kind, seconds = meaning(word)
    except ValueError:
        raise ValueError(_FIX) from None
    if kind == "after" and seconds > _LONGEST:
        raise ValueError("give a duration of at most ten years")
    return word.upper() if kind == "at" else word.lower()


def instant(moment: str) -> float | None:
    """Seconds since the epoch, or None for a duration."""
    if "-" not in moment[1:]:
        return None
    time = datetime.datetime.fromisoformat(moment.upper())
    if time.tzinfo is None or not 1970 < time.year < 9999:
        raise ValueError(_FIX)
    return time.timestamp()


def meaning(moment: str) -> tuple[str, int]:
    at = instant(moment)
    return ("after", values.seconds(moment)) if at is None else ("at", int(at))


def is_at_once(valid_after: str | None) -> bool:
    """Whether it puts no delay on a queued resource."""
    return valid_after is None or meaning(valid_after) == ("after", 0)


def resolved(moment: str, now: float) -> float:
    """Seconds since the epoch, for a queued resource that is created at `now`."""
    at = instant(moment)
    return now + values.seconds(moment) if at is None else at


def rfc3339(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
