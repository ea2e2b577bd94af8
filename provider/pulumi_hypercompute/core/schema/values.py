"""Normalizers for single values from programs and stack configuration.

Each returns the normalized value, or raises ValueError with the fix.
"""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from .references import is_region, is_zone, last, region_of

TAG_PREFIX = "hypercompute-"
_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) *(ms|[wdhms]) *")


def _letters(word: str) -> str:
    return re.sub(r"[^a-z0-9]", "", word.lower())


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """A question naming the closest option, or "" if none is close."""
    by_letters = {_letters(option): option for option in options}
    close = difflib.get_close_matches(_letters(word), by_letters, n=1, cutoff=0.7)
    return f'did you mean "{by_letters[close[0]]}"?' if close else ""


def verbatim(value: Any) -> str:
    """Text that is kept to the letter. Pulumi delivers 4 as 4.0, which is turned back."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        if abs(value) > 2**53:
            raise ValueError("Pulumi rounds a number this large; give it as a string")
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise ValueError("give a string")
    return str(value)


def text(value: Any) -> str:
    return verbatim(value).strip()


def lower(value: Any) -> str:
    return text(value).lower()


def integer(value: Any) -> int:
    """A count or size: whole, and not negative."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (number.is_integer() and 0 <= number <= 2**53):
        raise ValueError("give a whole number, 0 or more")
    return int(number)


def between(low: int, high: int) -> Callable[[Any], int]:
    def normalize(value: Any) -> int:
        if not low <= (number := integer(value)) <= high:
            raise ValueError(f"give a number from {low} to {high}")
        return number

    return normalize


def boolean(value: Any) -> bool:
    word = lower(value) if isinstance(value, str | int | float) else ""
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("give true or false")
    return word in ("true", "yes", "1")


class Choice:
    """One of `options`, whatever its case, hyphens and underscores."""

    def __init__(self, *options: str, **aliases: str) -> None:
        self.options = options
        self._known = {_letters(word): to for word, to in ({o: o for o in options} | aliases).items()}

    def __call__(self, value: Any) -> str:
        word, options = text(value), self.options
        if _letters(word) not in self._known:
            raise ValueError(f"use one of {', '.join(options)}; {did_you_mean(word, options)}".strip("; "))
        return self._known[_letters(word)]


choice = Choice


def matching(pattern: str, fix: str, first: Callable[[Any], str] = text) -> Callable[[Any], str]:
    def normalize(value: Any) -> str:
        if not re.fullmatch(pattern, word := first(value)):
            raise ValueError(fix)
        return word

    return normalize


def seconds(value: Any) -> int:
    """A duration such as "7d", "1h30m" or "600s", or a number of seconds."""
    word = lower(value)
    word += "s" if re.fullmatch(r"[0-9.]+", word) else ""
    if not word or len(word) > 64 or _DURATION_PART.sub("", word):
        raise ValueError('give a duration such as "90m", "168h" or "7d"')
    return round(sum(float(count) * _UNITS[unit] for count, unit in _DURATION_PART.findall(word)))


def duration(value: Any) -> str:
    """A duration, kept as written. Compare with `EqualBy(seconds)`."""
    seconds(value)
    return lower(value)


def elapsed(duration_seconds: float) -> str:
    """A duration for people: "45s", "3m20s", "2h05m", "3d04h"."""
    minutes, secs = divmod(int(duration_seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d{hours % 24:02}h"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{secs:02}s" if minutes else f"{secs}s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def zone(value: Any) -> str:
    word = last(lower(value))
    if is_region(word):
        raise ValueError(f'that is a region; give one of its zones, such as "{word}-a"')
    if not is_zone(word):
        raise ValueError('give a zone such as "us-east5-b"')
    return word


def region(value: Any) -> str:
    word = last(lower(value))
    if is_zone(word):
        raise ValueError(f'that is a zone; did you mean the region "{region_of(word)}"?')
    if not is_region(word):
        raise ValueError('give a region such as "us-central1"')
    return word


project = matching(
    r"[a-z0-9][-a-z0-9.:]{0,99}",
    'give a project id such as "my-project"',
    lambda value: lower(value).removeprefix("projects/"),
)
network_tag = matching(
    r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?",
    "a network tag has at most 63 lower-case letters, digits and inner hyphens, and starts with a letter",
)
metadata_key = matching(
    r"[-A-Za-z0-9_]{1,128}", "a metadata key has at most 128 letters, digits, hyphens and underscores"
)
email = matching(r"default|[^@\s/]+@[^@\s/]+", "give the service account's e-mail address", lower)
disk_mode = choice("READ_WRITE", "READ_ONLY", rw="READ_WRITE", ro="READ_ONLY")


def machine_type(example: str) -> Callable[[Any], str]:
    fix = f'give a machine type such as "{example}"'
    return matching(r"[a-z][a-z0-9]*(-[a-z0-9]+)+", fix, lambda value: last(lower(value)))


def _fits_label(character: str) -> bool:
    return character in "-_" or unicodedata.category(character) in ("Ll", "Lo", "Nd", "Nl", "No")


def label_value(value: Any) -> str:
    word = text(value)
    if len(word) > 63 or not all(map(_fits_label, word)):
        suggestion = "".join(c if _fits_label(c) else "-" for c in word.lower())[:63]
        raise ValueError(
            f'a label has at most 63 lower-case letters, digits, "-" and "_"; try "{suggestion}"'
        )
    return word


def label_key(value: Any) -> str:
    word = label_value(value)
    if not word[:1].isalpha():
        raise ValueError("a label key starts with a lower-case letter")
    if word.startswith(TAG_PREFIX):
        raise ValueError(f'keys that start with "{TAG_PREFIX}" hold the owner tag; pick another')
    return word
