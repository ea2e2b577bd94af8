"""Keeps secret arguments out of every message, even one from Google that quotes a part of them."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from ..core.schema.merging import SECRET_PLACEHOLDER

_RUN = 16
"""A stretch this long that also occurs in a secret is taken to come from it."""
_SHORTEST_LINE = 8
_SHORTEST_COPY = 4
_SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
"""How Pulumi's protocol marks a secret."""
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


def copies(props: dict[str, Any], secrets: Collection[str]) -> set[str]:
    """The properties that repeat a secret, as when an argument is stored in another form."""
    long_enough = [secret for secret in secrets if len(secret) >= _SHORTEST_COPY]
    texts = ((key, text) for key in props if not key.startswith("__") for text in secret_values(props, [key]))
    return {key for key, text in texts if any(secret in text for secret in long_enough)}


def seal(props: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Marks properties as secret. Pulumi itself marks only the paths where the program gave one."""
    return {key: {**_SECRET, "value": value} if key in keys else value for key, value in props.items()}


def redact(message: str, secrets: Collection[str]) -> str:
    if not secrets:
        return message
    folded = _fold(message)
    hidden = [False] * len(message)
    for secret in map(_fold, secrets):
        for start, end in _spans(folded, secret):
            hidden[start:end] = [True] * (end - start)
    masked = "".join("\0" if gone else character for character, gone in zip(message, hidden, strict=True))
    return re.sub("\0+", SECRET_PLACEHOLDER, masked)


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
