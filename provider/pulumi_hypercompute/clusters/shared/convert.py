"""Converts between a cluster's JSON and the blocks of its spec, which have the API's fields in snake_case."""

from __future__ import annotations

import functools
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.schema import values
from ...core.schema.fields import B, Block, Field, Path, each, entries, fields_of
from ...core.schema.owner_tags import split_labels
from ...core.schema.references import Location
from ...core.schema.spelling import camel
from .blocks import InClusterZone, NewFilestore
from .slurm import LoginNodes


def to_json(block: Block, location: Location) -> Json:
    """The block as Google takes it. `place` is the cluster's zone, or its region if no zone is named."""
    body = {}
    for name, field in fields_of(type(block)).items():
        value = getattr(block, name)
        # What Google assumes for the login nodes' switches is not documented, so they are always sent.
        if value == field.default and not (field.type is bool and isinstance(block, LoginNodes)):
            continue
        sent = each(field, value, functools.partial(_sent, block, field, location))
        if sent not in (None, {}, []):
            body[camel(name)] = sent
    return body


def _sent(block: Block, field: Field, location: Location, value: Any) -> Any:
    if field.nested:
        return to_json(value, location)
    if reference := field.reference:
        regional = isinstance(block, NewFilestore) and block.tier == "REGIONAL"
        zonal = isinstance(reference, InClusterZone) and not regional
        return reference.expand(value, location if zonal else Location(location.project, location.region))
    if field.name == "max_duration":
        return f"{values.seconds(value)}s"
    return str(value) if field.type is int else value


def from_json(block: type[B], body: Json) -> B:
    """The block that Google reports. Fields that it does not have are passed over."""
    found = {}
    for name, field in fields_of(block).items():
        value = body.get(camel(name))
        if value is None and field.required:
            value = [] if field.container else {} if field.nested else field.type()
        if value is None or (not field.required and value in ("", [])):
            continue
        if field.nested:
            value = each(field, value, functools.partial(from_json, field.type))
        elif field.type is int:
            value = int(value)
        elif name == "labels":
            value = split_labels(value)[0]
        found[name] = value
    return block(**found)


def carry(target: Json, source: Json, path: Path, *, key: bool = False) -> None:
    """Makes `target` agree with `source` at one path of the spec, and leaves all else as it is."""
    name = path[0] if key else camel(path[0])
    if path[1:]:
        carry(target.setdefault(name, {}), source.get(name, {}), path[1:], key=name == "labels")
        if not target[name]:
            del target[name]
    elif name in source:
        target[name] = source[name]
    else:
        target.pop(name, None)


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
