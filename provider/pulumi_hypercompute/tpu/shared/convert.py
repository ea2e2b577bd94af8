"""Converts between node specs and the API's Node."""

from __future__ import annotations

from typing import Any

from ...catalog import shapes
from ...core.gcp.api_errors import Json
from ...core.schema.owner_tags import OwnerTag, split_labels
from ...core.schema.references import DISK, NETWORK, SUBNETWORK, Location
from .blocks import (
    AcceleratorConfig,
    BootDiskConfig,
    CustomerEncryptionKey,
    DataDisk,
    NetworkConfig,
    Nic,
    SchedulingConfig,
    ServiceAccount,
    ShieldedInstanceConfig,
)
from .spec import NodeFields, known_shape


def pruned(body: Json) -> Json:
    """Without what is unset, false or empty, as Google itself writes JSON."""
    inner = {key: pruned(value) if isinstance(value, dict) else value for key, value in body.items()}
    return {key: value for key, value in inner.items() if value}


def node_body(spec: NodeFields, owner_tag: OwnerTag) -> Json:
    """The Node that a placed spec asks for."""
    location = spec.location()
    account = spec.service_account
    key = spec.boot_disk_config.customer_encryption_key.kms_key_name
    body = pruned(
        {
            **_accelerator(spec),
            "runtimeVersion": spec.runtime_version,
            "description": spec.description,
            "schedulingConfig": {flag: spec.capacity == flag for flag in ("spot", "preemptible", "reserved")},
            "networkConfig": _nic_body(spec.network_config, location),
            "networkConfigs": [_nic_body(nic, location) for nic in spec.network_configs],
            "cidrBlock": spec.cidr_block,
            "serviceAccount": {
                "email": account.email != "default" and account.email,
                "scope": account.scopes,
            },
            "dataDisks": disk_bodies(spec),
            "tags": list(dict.fromkeys(spec.tags)),
            "shieldedInstanceConfig": {"enableSecureBoot": spec.shielded_instance_config.enable_secure_boot},
            "bootDiskConfig": {"customerEncryptionKey": {"kmsKeyName": key}},
        }
    )
    # An empty value is a value in these two, so they are not pruned.
    return (
        body
        | {"labels": spec.labels | owner_tag.labels()}
        | ({"metadata": spec.metadata} if spec.metadata else {})
    )


def _accelerator(spec: NodeFields) -> Json:
    """One of the two forms, never both. The type is enough unless it could mean several topologies."""
    config = spec.accelerator_config
    shape = known_shape(spec.accelerator_type) if spec.accelerator_type else None
    if config is None or (
        shape
        and shapes.topologies_for(shapes.GENERATIONS[shape.generation], shape.chips) == (config.topology,)
    ):
        return {"acceleratorType": spec.accelerator_type}
    return {"acceleratorConfig": {"type": config.type, "topology": config.topology}}


def _nic_body(nic: Nic, location: Location) -> Json:
    return pruned(
        {
            "network": nic.network and NETWORK.expand(nic.network, location),
            "subnetwork": nic.subnetwork and SUBNETWORK.expand(nic.subnetwork, location),
            "enableExternalIps": nic.enable_external_ips,
            "canIpForward": nic.can_ip_forward,
            "queueCount": nic.queue_count,
        }
    )


def disk_bodies(spec: NodeFields) -> list[Json]:
    return [
        {"sourceDisk": DISK.expand(disk.source_disk, spec.location()), "mode": disk.mode}
        for disk in spec.data_disks
    ]


def node_fields(node: Json) -> dict[str, Any]:
    """A Node as arguments for a `NodeFields` spec, but for its name, project and zone."""
    accelerator_type, config = _both_accelerator_forms(node)
    shape = known_shape(accelerator_type or "", config.get("topology"))
    nics = [Nic(**_nic_fields(nic)) for nic in node.get("networkConfigs", [])]
    only = node["networkConfigs"][0] if len(nics) == 1 else {} if nics else node.get("networkConfig", {})
    account, flags = node.get("serviceAccount", {}), node.get("schedulingConfig", {})
    key = node.get("bootDiskConfig", {}).get("customerEncryptionKey", {}).get("kmsKeyName")
    secure_boot = node.get("shieldedInstanceConfig", {}).get("enableSecureBoot", False)
    return {
        "accelerator_type": accelerator_type,
        "accelerator_config": (
            AcceleratorConfig(type=config["type"], topology=config["topology"])
            if config.get("type") and config.get("topology")
            else None
        ),
        "chips": shape.chips if shape else None,
        "hosts": shape.hosts if shape else len(worker_ips(node)) or None,
        "runtime_version": node.get("runtimeVersion", "").lower() or None,
        "capacity": SchedulingConfig(
            **{name: flags.get(name, False) for name in vars(SchedulingConfig())}
        ).capacity(),
        "description": node.get("description", ""),
        "labels": split_labels(node.get("labels", {}))[0],
        "metadata": node.get("metadata", {}),
        "tags": node.get("tags", []),
        "data_disks": [
            DataDisk(
                source_disk=disk.get("sourceDisk", ""),
                mode="READ_ONLY" if disk.get("mode") == "READ_ONLY" else "READ_WRITE",
            )
            for disk in node.get("dataDisks", [])
        ],
        "network_config": NetworkConfig(**_nic_fields(only)),
        "network_configs": nics if len(nics) > 1 else [],
        "cidr_block": node.get("cidrBlock"),
        "service_account": ServiceAccount(email=account.get("email", "default"), scopes=account.get("scope")),
        "shielded_instance_config": ShieldedInstanceConfig(enable_secure_boot=secure_boot),
        "boot_disk_config": BootDiskConfig(customer_encryption_key=CustomerEncryptionKey(kms_key_name=key)),
    }


def _both_accelerator_forms(node: Json) -> tuple[str | None, Json]:
    """A live node has both. A request's copy of one has only the form that was sent."""
    written, config = node.get("acceleratorType"), node.get("acceleratorConfig", {})
    generation = shapes.generation_named(str(config.get("type", "")))
    if generation and not written:
        shape = known_shape(f"{generation.prefix}-{config.get('topology')}")
        written = shape.accelerator_type if shape else None
    elif not config and (shape := known_shape(written or "")):
        config = {"type": shapes.GENERATIONS[shape.generation].api_enum, "topology": shape.topology}
    return written, config


def _nic_fields(nic: Json) -> dict[str, Any]:
    return {
        "network": nic.get("network"),
        "subnetwork": nic.get("subnetwork"),
        "enable_external_ips": nic.get("enableExternalIps", False),
        "can_ip_forward": nic.get("canIpForward", False),
        "queue_count": nic.get("queueCount"),
    }


def worker_ips(node: Json) -> list[str]:
    """One address a worker. Google lists an endpoint for each worker and interface, grouped by worker."""
    interfaces = len(node.get("networkConfigs", [])) or 1
    return [
        found["ipAddress"] for found in node.get("networkEndpoints", [])[::interfaces] if "ipAddress" in found
    ]


def state_of(request: Json) -> str:
    return str(request.get("state", {}).get("state", "STATE_UNSPECIFIED"))
