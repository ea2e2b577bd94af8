"""Converts the Python values that programs pass to those that Pulumi can send."""

import datetime
import inspect
import os
from collections.abc import KeysView, Mapping, ValuesView
from typing import Any

import pulumi

from . import _sdk


def with_outputs(value: Any) -> Any:
    """A copy in which every awaitable is an Output, which can be awaited more than once."""
    if isinstance(value, Mapping):
        return {str(key): with_outputs(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        raise pulumi.RunError(
            f"An argument is the path {os.fspath(value)}. Pass its read_text(), or a string."
        )
    if isinstance(value, list | tuple | KeysView | ValuesView):
        return [with_outputs(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if _sdk.is_input_type(value):  # pulumi-gcp's `...Args`, whose keys are ours.
        return with_outputs(vars(value))
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    return pulumi.Output.from_input(value) if inspect.isawaitable(value) else value
