"""Keeps secret arguments out of every message, even one from Google that quotes a part of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from ..specs.merging import CONCEALED

_RUN = 16
"""A stretch this long that also occurs in a secret is taken to come from it."""
_SHORTEST_LINE = 8
_WORD = re.compile(r"[\w+/-]{6,}")


def secret_values(props: Any, paths: Collection[str], where: str = "") -> Iterator[str]:
    """The text of every value at or under `paths`."""
    if isinstance(props, dict):
        for key, item in props.items():
            yield from secret_values(item, paths, f"{where}{key}.")
    elif isinstance(props, list):
        for item in props:
            yield from secret_values(item, paths, where)
    elif isinstance(props, str | float) and any(where.startswith(f"{path}.") for path in paths):
        yield props if isinstance(props, str) else str(props).removesuffix(".0")


def redact(message: str, secrets: Collection[str]) -> str:
    if not secrets:
        return message
    folded = _fold(message)
    hidden = [False] * len(message)
    for secret in map(_fold, secrets):
        for start, end in _spans(folded, secret):
            hidden[start:end] = [True] * (end - start)
    marked = "".join("\0" if gone else character for character, gone in zip(message, hidden, strict=True))
    return re.sub("\0+", CONCEALED, marked)


def _fold(text: str) -> str:
    """Lower case, and one sign for all punctuation, since a suggested fix may echo a value that way."""
    return "".join(c.lower()[0] if c.isalnum() or c.isspace() or c in "\"'=" else "-" for c in text)


def _spans(message: str, secret: str) -> Iterator[tuple[int, int]]:
    lines = (line.strip() for line in secret.splitlines())
    tokens = (word for word in _WORD.findall(secret) if not word.isalpha())
    for piece in {secret.strip(), *tokens, *(line for line in lines if len(line) >= _SHORTEST_LINE)} - {""}:
        pattern = re.escape(piece) if len(piece) >= _SHORTEST_LINE else rf"(?<!\w){re.escape(piece)}(?!\w)"
        yield from (match.span() for match in re.finditer(pattern, message))
    yield from ((i, i + _RUN) for i in range(len(message) - _RUN + 1) if message[i : i + _RUN] in secret)
