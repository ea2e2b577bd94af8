"""Validation, server defaults and capacity errors for TPU nodes."""

import copy
import re

from .. import capacity, hardware, references
from ..errors import ApiError, Json, detail, tpu_bad_field, tpu_bad_request, with_eid
from ..hardware import Shape
from ..store import Store, project_number, region_of

_AUTH = "https://www.googleapis.com/auth/"
_SCOPES = ["devstorage.read_write", "logging.write", "service.management", "servicecontrol", "cloud-platform"]
_QUOTA_NAMES = {"v5litepod": "V5sLitepod", "v5p": "V5P", "v6e": "V6E"}
ONE_NETWORK_FIELD = "NetworkConfig and NetworkConfigs fields are exclusive, please provide at most one."


def check_id(field: str, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.~+%-]{1,128}", value) or value in (".", ".."):
        raise tpu_bad_field(field, value, "it must match ^[A-Za-z0-9_.~+%-]+$")
    return value


def check_node(store: Store, project: str, zone: str, node: Json) -> Shape:
    shape = _shape(store, zone, node)
    if not node.get("runtimeVersion"):
        raise tpu_bad_request('The field "RuntimeVersion" cannot be empty')
    if "networkConfig" in node and "networkConfigs" in node:
        raise tpu_bad_request(ONE_NETWORK_FIELD)
    if sum(flag in node.get("schedulingConfig", {}) for flag in ("spot", "preemptible", "reserved")) > 1:
        raise tpu_bad_request("At most one of preemptible, spot and reserved may be set.")
    if "cidrBlock" in node and not re.fullmatch(r"([0-9]{1,3}\.){3}[0-9]{1,3}/29", node["cidrBlock"]):
        raise tpu_bad_field("CidrBlock", node["cidrBlock"], "it must be a /29 block")
    if len(node.get("networkConfigs", [])) > 16:
        raise tpu_bad_request('The field "NetworkConfigs" cannot have more than 16 entries')
    for config in node.get("networkConfigs", [node.get("networkConfig", {})]):
        _network(project, zone, config)
    check_mutable(project, zone, node, shape.hosts)
    return shape


def check_mutable(project: str, zone: str, node: Json, hosts: int) -> None:
    """Validates the fields that an update can change."""
    references.check_labels(node.get("labels", {}))
    if len(node.get("description", "")) > 512:
        raise tpu_bad_request('The field "Description" cannot be longer than 512 characters')
    _check_sizes(node)
    for disk in node.get("dataDisks", []):
        source = disk.get("sourceDisk", "")
        if f"/zones/{zone}/" not in (references.parse(source, project, "disks") or ""):
            raise tpu_bad_field("SourceDisk", source, f"it must be a disk in zone {zone}")
        if hosts > 1 and disk.get("mode") != "READ_ONLY" and "workerIds" not in disk:
            why = "must be READ_ONLY to be attached to more than one worker"
            raise tpu_bad_request(f'Disk "{source}" {why}.')


def _check_sizes(node: Json) -> None:
    """Applies Compute Engine's limits for one VM. The TPU API's own wording for them is not known."""
    for field, most in (("Tags", 64), ("DataDisks", 127)):
        if len(node.get(field[0].lower() + field[1:], [])) > most:
            raise tpu_bad_request(f'The field "{field}" cannot have more than {most} entries')
    total = 0
    for key, value in node.get("metadata", {}).items():
        if not re.fullmatch(r"[-A-Za-z0-9_]{1,128}", key):
            raise tpu_bad_field("Metadata", key, "a key must match [a-zA-Z0-9-_]{1,128}")
        if (size := len(value.encode())) > 262144:
            raise tpu_bad_request(f'Metadata value "{key}" is too large: maximum 262144; actual {size}')
        total += len(key) + size
    if total > 524288:
        raise tpu_bad_request(f'The field "Metadata" is too large: maximum 524288; actual {total}')


def _shape(store: Store, zone: str, node: Json) -> Shape:
    written, config = node.get("acceleratorType"), node.get("acceleratorConfig")
    if bool(written) == bool(config):
        raise tpu_bad_request("Exactly one of AcceleratorType and AcceleratorConfig must be provided.")
    if config:
        named = [name for name, each in hardware.GENERATIONS.items() if each.enum == config.get("type", "")]
        shape = hardware.shape_of_topology(named[0], config.get("topology", "")) if named else None
        written = shape.type if shape else f"{config.get('type', '')} {config.get('topology', '')}"
    else:
        shape = hardware.shape_of_type(str(written))
    if shape and capacity.is_offered(store, zone, shape.type, shape.generation):
        return shape
    raise tpu_bad_request(
        f'The requested accelerator configuration for accelerator type, "{written}", could not be found '
        f'in the zonal accelerator configurations for "{zone}".; '
        f"the accelerator {written} was not found in zone {zone}"
    )


def _network(project: str, zone: str, config: Json) -> Json:
    region = f"regions/{region_of(zone)}"
    # Networks are taken to exist, so a subnetwork's own network is not known: it is taken to be `default`.
    written = config.get("network", "default")
    if not (network := references.parse(written, project, "networks", "global")):
        raise tpu_bad_field("Network", written, "requested resource not found")
    written = config.get("subnetwork", references.last(network))
    subnetwork = references.parse(written, network.split("/")[1], "subnetworks", region)
    if not subnetwork or f"/{region}/" not in subnetwork:
        raise tpu_bad_field("Subnetwork", written, "requested resource not found")
    return config | {"network": network, "subnetwork": subnetwork}


def with_defaults(project: str, zone: str, sent: Json, shape: Shape) -> Json:
    node = copy.deepcopy(sent)
    node.pop("health", None)
    node["acceleratorType"] = shape.type
    if shape.config:
        node["acceleratorConfig"] = shape.config
    if "networkConfigs" in node:
        node["networkConfigs"] = [_network(project, zone, config) for config in node["networkConfigs"]]
    else:
        node["networkConfig"] = _network(project, zone, node.get("networkConfig", {}))
    account = node.setdefault("serviceAccount", {})
    account.setdefault("email", f"{project_number(project)}-compute@developer.gserviceaccount.com")
    scopes = account.setdefault("scope", [_AUTH + scope for scope in _SCOPES])
    if f"{_AUTH}pubsub" not in scopes:
        scopes.append(f"{_AUTH}pubsub")
    key = node.get("bootDiskConfig", {}).get("customerEncryptionKey", {})
    if "kmsKeyName" in key and "/cryptoKeyVersions/" not in key["kmsKeyName"]:
        key["kmsKeyName"] += "/cryptoKeyVersions/1"
    return {"cidrBlock": "10.128.0.0/20", "schedulingConfig": {}, "shieldedInstanceConfig": {}} | node


def check_allowlist(store: Store, zone: str, shape: Shape) -> None:
    """For spot or flex-start. Google's refusal has not been seen; this is its text for a closed queue."""
    if store.scenario.allowlists and shape.generation in ("tpu7x", "v7x"):
        raise ApiError(
            403,
            "User does not have permission to submit requests into this queue "
            f'for accelerator type "{shape.type}" in location {zone}.',
        )


def check_quota(store: Store, project: str, zone: str, generation: str, chips: int) -> None:
    if capacity.over_quota(store, zone, chips):
        name = f"TPU{_QUOTA_NAMES.get(generation, generation.upper())}PerProjectPerZoneForTPUAPI"
        limit = (store.zone(zone).quota or 0) * hardware.GENERATIONS[generation].cores_per_chip
        violation = {
            "subject": f"project:{project_number(project)}",
            "description": f"Quota '{name}' exhausted. Limit {limit} in zone {zone}",
        }
        message = f"Quota limit '{name}' has been exceeded. Limit: {limit} in zone {zone}."
        raise ApiError(429, message, detail=detail("QuotaFailure", violations=[violation]))


def shortage_error(shortage: capacity.Shortage, zone: str) -> Json:
    if shortage == "no-reservation":
        return {"code": 5, "message": "Reservation not found"}
    if shortage == "reservation-full":
        message = "Insufficient reserved capacity. Contact customer support to increase your reservation."
        return {"code": 9, "message": with_eid(message)}
    message = (
        f'There is no more capacity in the zone "{zone}"; you can try in another zone where Cloud TPU Nodes '
        "are offered (see https://cloud.google.com/tpu/docs/regions)"
    )
    return {"code": 8, "message": with_eid(message)}
