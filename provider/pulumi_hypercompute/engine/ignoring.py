"""Applies `ignore_changes`, which Pulumi cannot where the program and the state differ in spelling."""

from typing import Any

from ..core.schema.paths import ANY, PropertyPath, format_path, parse_path
from ..core.schema.unknown import UNKNOWN
from ..errors import RefusedError
from . import RECORD_KEY
from .state import Props


def with_ignored(arguments: Props, stored: Props, paths: list[str]) -> Props:
    """The program's arguments, with the stored input at each of the paths."""
    stored = {key: value for key, value in stored.items() if key != RECORD_KEY}
    for path in paths:
        arguments = _reset(stored, arguments, parse_path(path), ())
    return arguments


def _reset(old: Any, new: Any, path: PropertyPath, at: PropertyPath) -> Any:
    if not path or (path == (ANY,) and isinstance(old, dict | list)):
        return old
    if new is UNKNOWN:
        return new
    before, after = _items(old), _items(new)
    for key in list(after) if path[0] is ANY else [path[0]]:
        if isinstance(new, list) and key in after and key not in before:
            continue  # An added item has no stored value to keep.
        value = _reset(before.get(key), after.get(key), path[1:], (*at, key))
        if value is not None and not (isinstance(new, dict) or key in after):
            missing = format_path((*at, key) if isinstance(new, list) else at)
            raise RefusedError(
                f"ignore_changes names {format_path((*at, *path))}, and the program no longer has {missing}.",
                f"Put that back, or ignore all of {format_path(at)}, or take the path out of ignore_changes.",
            )
        after[key] = value
    kept = {key: value for key, value in after.items() if value is not None}
    return kept if isinstance(new, dict) else list(kept.values()) if isinstance(new, list) else new


def _items(value: Any) -> dict[Any, Any]:
    return (
        dict(value) if isinstance(value, dict) else dict(enumerate(value if isinstance(value, list) else ()))
    )
