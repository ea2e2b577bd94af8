"""Converts between Compute specs and the API's JSON, by the `Api` marker on each field."""

from __future__ import annotations

import functools
import re
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.gcp.reading import dig
from ...core.schema.fields import B, Block, Field, each, fields_of
from ...core.schema.owner_tags import OwnerTag, split_description
from ...core.schema.references import Location, is_zone, last, relative
from ...core.schema.spec import CloudSpec
from ...core.schema.spelling import camel
from .spec import Api, ComputeSpec

# Defaults of ours that are not the API's, and so must be spelt out.
_ALWAYS_SENT = {"type", "key", "email", "scopes", "enable_vtpm", "enable_integrity_monitoring"}
_UNSET = re.compile(r"([A-Z_]*UNSPECIFIED[A-Z_]*)?")


def _api(block: type[Block], name: str) -> tuple[list[str] | None, bool]:
    """A field's path in the JSON of its block, and whether the value there is wrapped in a list."""
    if issubclass(block, CloudSpec) and name in fields_of(CloudSpec):
        return None, False
    api = fields_of(block)[name].marker(Api) or Api(camel(name))
    return None if api.path is None else [part for part in api.path.split(".") if part], api.listed


def _put(body: Json, path: list[str], value: Any) -> None:
    if not path:
        body.update(value)
        return
    for key in path[:-1]:
        body = body.setdefault(key, {})
    body[path[-1]] = value


def _sent(field: Field, item: Any, location: Location) -> Any:
    if field.nested:
        return to_json(item, location)
    return field.reference.expand(item, location) if field.reference else item


def to_json(block: Block, location: Location) -> Json:
    """Without the fields that are unset, or at a default that is the API's too."""
    body: Json = {}
    for name, field in fields_of(type(block)).items():
        (path, listed), value = _api(type(block), name), getattr(block, name)
        if path is None or value is None or (value == field.default and name not in _ALWAYS_SENT):
            continue
        value = each(field, value, functools.partial(_sent, field, location=location))
        if not (isinstance(field.default, Block) and value == to_json(field.default, location)):
            _put(body, path, [value] if listed else value)
    return body


def _read(field: Field, item: Any) -> Any:
    if field.nested:
        return from_json(field.type, item)
    return relative(item) if field.reference else field.type(item)


def from_json(block: type[B], body: Json, **known: Any) -> B:
    for name, field in fields_of(block).items():
        path, listed = _api(block, name)
        value = None if path is None or name in known else dig(body, *path)
        if listed:
            value = value[0] if value else None
        if path == [] and not any(
            dig(body, *_api(field.type, inner)[0] or "") for inner in fields_of(field.type)
        ):
            continue
        if value is not None and not (isinstance(value, str) and _UNSET.fullmatch(value)):
            known[name] = each(field, value, functools.partial(_read, field))
    return block(**known)


def identity(block: type[ComputeSpec], resource_id: str, body: Json) -> Json:
    """The arguments that every Compute resource has."""
    location = Location.of(resource_id)
    found = {
        "name": last(resource_id),
        "project": location.project,
        "description": split_description(body.get("description", ""))[0],
        "zone" if is_zone(location.zone_or_region or "") else "region": location.zone_or_region,
    }
    return {key: value for key, value in found.items() if key in fields_of(block)}


def tagged_body(spec: ComputeSpec, owner_tag: OwnerTag) -> Json:
    """The body of a resource whose fields all follow their markers."""
    return to_json(spec, spec.location()) | {"description": owner_tag.described(spec.description)}
