"""The parts of the JSON that all Compute Engine resources share."""

import re
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.schema import mapper
from ...core.schema.fields import B, fields_of
from ...core.schema.owner_tags import OwnerTag, split_description
from ...core.schema.references import Location, is_zone, last, relative
from .spec import ComputeSpec

# Compute Engine sends zero values, writes an unset enum as a word, and writes references as URLs.
_DIALECT = mapper.Dialect(
    omits_zero_values=False, is_unset=re.compile("([A-Z_]*UNSPECIFIED[A-Z_]*)?").fullmatch, reference=relative
)


def from_json(block: type[B], body: Json, **known: Any) -> B:
    return mapper.from_json(block, body, _DIALECT, **known)


def identity(block: type[ComputeSpec], resource_id: str, body: Json) -> Json:
    """A resource's name, project, location and description, as arguments for its spec."""
    location = Location.of(resource_id)
    found = {
        "name": last(resource_id),
        "project": location.project,
        "description": split_description(body.get("description", ""))[0],
        "zone" if is_zone(location.zone_or_region or "") else "region": location.zone_or_region,
    }
    return {key: value for key, value in found.items() if key in fields_of(block)}


def tagged_body(spec: ComputeSpec, owner_tag: OwnerTag) -> Json:
    """The JSON of a spec, with the owner tag in its description."""
    return mapper.to_json(spec, spec.location()) | {"description": owner_tag.described(spec.description)}
