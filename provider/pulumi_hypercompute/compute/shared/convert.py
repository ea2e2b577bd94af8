"""Converts between Compute specs and the API's JSON, by the `Api` marker on each field."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.gcp.reading import dig
from ...core.schema.differ import Difference
from ...core.schema.fields import B, Block, Field, each, fields_of
from ...core.schema.owner_tags import OwnerTag, split_description
from ...core.schema.references import Location, is_zone, last, relative
from ...core.schema.spec import CloudSpec
from ...core.schema.spelling import camel
from ..instance_group.spec import InstanceGroupSpec
from ..instance_template.spec import InstanceTemplateSpec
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


def template_body(spec: InstanceTemplateSpec, owner_tag: OwnerTag) -> Json:
    spec = spec.in_api_terms()
    properties = to_json(spec, spec.location())
    if spec.metadata:
        properties["metadata"] = {"items": [{"key": k, "value": v} for k, v in spec.metadata.items()]}
    # A template names zonal disks and placement policies without their paths.
    for disk in properties["disks"]:
        if "/zones/" in f"/{disk.get('source', '')}":
            disk["source"] = last(disk["source"])
    if spec.resource_policies:
        properties["resourcePolicies"] = [last(spec.resource_policies)]
    for nic in properties["networkInterfaces"]:
        if not nic.keys() & {"network", "subnetwork"}:
            nic["network"] = f"projects/{spec.project}/global/networks/default"
    return {"description": owner_tag.described(spec.description), "properties": properties}


def template_spec(resource_id: str, body: Json) -> InstanceTemplateSpec:
    properties = body.get("properties", {})
    items = dig(properties, "metadata", "items") or []
    spec = from_json(
        InstanceTemplateSpec,
        properties,
        **identity(InstanceTemplateSpec, resource_id, body),
        machine_type=last(properties.get("machineType", "")),
        metadata={item["key"]: item.get("value", "") for item in items},
    )
    for disk in spec.disks:
        disk.boot, disk.auto_delete = bool(disk.boot), bool(disk.auto_delete)
        disk.disk_type = disk.disk_type and last(disk.disk_type)
    return spec.replace(capacity=spec.implied_capacity())


def group_body(spec: InstanceGroupSpec, owner_tag: OwnerTag) -> Json:
    """`spec` has been completed."""
    body = tagged_body(spec, owner_tag) | {"instanceTemplate": template_of(spec)}
    if spec.target_size_policies:
        body["targetSizePolicy"] = body["targetSizePolicy"][0]
    if zones := spec.distribution_policy_zones:
        listed = [{"zone": f"projects/{spec.project}/zones/{zone}"} for zone in dict.fromkeys(zones)]
        _put(body, ["distributionPolicy", "zones"], listed)
    return body


def template_of(spec: InstanceGroupSpec) -> str:
    template: str = _sent(
        fields_of(InstanceGroupSpec)["instance_template"], spec.instance_template, spec.location()
    )
    return template


def is_bulk(group: Json) -> bool:
    return bool(dig(group, "targetSizePolicy", "mode") == "BULK")


def group_spec(resource_id: str, body: Json) -> InstanceGroupSpec:
    """Without what only its template and policy can tell."""
    templates = [version.get("instanceTemplate") for version in body.get("versions", [])]
    mode = "BULK" if is_bulk(body) else "INDIVIDUAL"
    zones = sorted(last(found["zone"]) for found in dig(body, "distributionPolicy", "zones") or [])
    return from_json(
        InstanceGroupSpec,
        {"targetSize": 0} | body | {"targetSizePolicy": [{"mode": mode}]},
        **identity(InstanceGroupSpec, resource_id, body),
        instance_template=relative(next(filter(None, templates), body.get("instanceTemplate", ""))),
        distribution_policy_zones=zones or None,
    )


def group_patch(spec: InstanceGroupSpec, changes: Iterable[Difference]) -> Json:
    """The merge patch that gives the changed paths their values in a completed spec, or clears them."""
    patch: Json = {}
    whole = to_json(spec, spec.location())
    for change in changes:
        root, *inner = change.path
        path, listed = _api(InstanceGroupSpec, root)
        if root == "instance_template":
            patch["versions"] = [{"instanceTemplate": template_of(spec)}]
        elif path and listed:
            _put(patch, path, dig(whole, *path) or [])
        elif path:
            if inner:
                path = [
                    *path,
                    *(_api(fields_of(InstanceGroupSpec)[root].type, inner[0])[0] or ()),
                    *inner[1:],
                ]
            _put(patch, path, dig(whole, *path))
    if dig(patch, "distributionPolicy") is not None:
        # Google takes a new shape only with a redistribution type that suits it.
        patch["distributionPolicy"]["targetShape"] = spec.distribution_policy_target_shape or "EVEN"
        _put(
            patch,
            ["updatePolicy", "instanceRedistributionType"],
            spec.update_policy.instance_redistribution_type,
        )
    return patch
