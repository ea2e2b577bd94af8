"""Helpers for reads of what may be missing, or hidden from the caller."""

from collections.abc import Callable
from typing import TypeVar

from .api_errors import ApiError, Cause

T = TypeVar("T")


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
