"""Reading what Google may leave out of an answer, or not let the caller see."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .api_errors import ApiError, Cause

T = TypeVar("T")


def dig(body: Any, *path: str) -> Any:
    """The value at a path, or None."""
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body


def unless_missing(read: Callable[[], T]) -> T | None:
    return _unless(Cause.NOT_FOUND, read)


def unless_denied(read: Callable[[], T]) -> T | None:
    return _unless(Cause.PERMISSION, read)


def _unless(cause: Cause, read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ApiError as error:
        if error.cause is not cause:
            raise
        return None
