"""Converts between an instance template's spec and its JSON."""

from __future__ import annotations

from ...core.gcp.api_errors import Json
from ...core.gcp.reading import dig
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ..shared.convert import (
    from_json,
    identity,
    to_json,
)
from .spec import InstanceTemplateSpec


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
