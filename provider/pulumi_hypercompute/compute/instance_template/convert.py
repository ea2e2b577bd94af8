"""Converts between an instance template's spec and its JSON."""

from typing import Any

from ...core.gcp.api_errors import Json
from ...core.schema.mapper import to_json
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ..shared.convert import from_json, identity
from .spec import STARTUP_SCRIPT, InstanceTemplateSpec


def template_body(spec: InstanceTemplateSpec, owner_tag: OwnerTag) -> Json:
    spec = spec.in_api_terms()
    boot, *others = spec.disks
    spec.disks = [boot.replace(disk_size_gb=boot.disk_size_gb or spec.boot_disk_size_gb), *others]
    spec.network_interfaces = [
        nic.replace(subnetwork=nic.full_subnetwork(spec.location())) for nic in spec.network_interfaces
    ]
    properties = to_json(spec, spec.location())
    for nic in properties["networkInterfaces"]:
        if not nic.keys() & {"network", "subnetwork", "networkAttachment"}:
            nic["network"] = f"projects/{spec.project}/global/networks/default"
        for config in nic.get("ipv6AccessConfigs", []):
            config["type"] = "DIRECT_IPV6"
    return {"description": owner_tag.described(spec.description), "properties": properties}


def template_spec(resource_id: str, body: Json) -> InstanceTemplateSpec:
    properties = body.get("properties", {})
    spec = from_json(
        InstanceTemplateSpec,
        properties,
        **identity(InstanceTemplateSpec, resource_id, body),
        machine_type=last(properties.get("machineType", "")),
    )
    if spec.service_account and not properties["serviceAccounts"][0].get("scopes"):
        spec.service_account.scopes = []
    for disk in spec.disks:
        disk.boot, disk.auto_delete = bool(disk.boot), bool(disk.auto_delete)
    return spec.replace(capacity=spec.implied_capacity())


def in_program_terms(live: InstanceTemplateSpec, spec: InstanceTemplateSpec) -> InstanceTemplateSpec:
    """`live`, with what Google shortens or never returns taken from the program."""
    if spec.metadata_startup_script is not None:
        # Pulumi keeps the script secret only under the name that the program gave it.
        live.metadata_startup_script = live.metadata.pop(STARTUP_SCRIPT, None)
    live.name_prefix = spec.name_prefix
    pairs: list[tuple[Any, Any]] = [(live, spec), *zip(live.disks, spec.disks, strict=False)]
    for theirs, ours in pairs:
        if ours.resource_policies and theirs.resource_policies == last(ours.resource_policies):
            theirs.resource_policies = ours.resource_policies
        theirs.resource_manager_tags = theirs.resource_manager_tags or ours.resource_manager_tags
    for theirs, ours in pairs[1:]:
        for name in ("source_image_encryption_key", "source_snapshot_encryption_key"):
            found, given = getattr(theirs, name), getattr(ours, name)
            if given and not (found and found.kms_key_self_link):
                setattr(theirs, name, given)
    if live.disks and spec.boot_disk_size_gb and (live.disks[0].disk_size_gb or 0) >= spec.boot_disk_size_gb:
        live.boot_disk_size_gb, live.disks[0].disk_size_gb = live.disks[0].disk_size_gb, None
    return live
