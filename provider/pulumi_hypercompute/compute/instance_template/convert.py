"""Converts between an instance template's spec and its JSON."""

from ...core.gcp.api_errors import Json
from ...core.schema.mapper import to_json
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ..shared.convert import from_json, identity
from .spec import InstanceTemplateSpec


def template_body(spec: InstanceTemplateSpec, owner_tag: OwnerTag) -> Json:
    spec = spec.in_api_terms()
    properties = to_json(spec, spec.location())
    for nic in properties["networkInterfaces"]:
        if not nic.keys() & {"network", "subnetwork"}:
            nic["network"] = f"projects/{spec.project}/global/networks/default"
    return {"description": owner_tag.described(spec.description), "properties": properties}


def template_spec(resource_id: str, body: Json) -> InstanceTemplateSpec:
    properties = body.get("properties", {})
    spec = from_json(
        InstanceTemplateSpec,
        properties,
        **identity(InstanceTemplateSpec, resource_id, body),
        machine_type=last(properties.get("machineType", "")),
    )
    for disk in spec.disks:
        disk.boot, disk.auto_delete = bool(disk.boot), bool(disk.auto_delete)
    return spec.replace(capacity=spec.implied_capacity())
