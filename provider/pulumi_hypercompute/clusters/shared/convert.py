"""Copies or clears the value at one path of a cluster's JSON or spec."""

from ...core.gcp.api_errors import Json
from ...core.schema.fields import Block, Path, entries, fields_of


def copy_path(target: Json, source: Json, path: Path) -> None:
    """Makes `target` agree with `source` at one JSON path, and leaves the rest as it is."""
    key = path[0]
    if path[1:]:
        copy_path(target.setdefault(key, {}), source.get(key, {}), path[1:])
        if not target[key]:
            del target[key]
    elif key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def unset(block: Block | None, path: Path) -> None:
    """Clears one field, if the blocks above it exist."""
    if block is None:
        return
    field, value = fields_of(type(block))[path[0]], getattr(block, path[0])
    if not path[1:]:
        setattr(block, path[0], None)
    elif field.container:
        unset(entries(field, value).get(path[1]), path[2:])
    else:
        unset(value, path[1:])
