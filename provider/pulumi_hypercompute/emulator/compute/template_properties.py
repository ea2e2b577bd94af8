"""Validation and server defaults for the properties of an instance template."""

import re
from datetime import datetime

from .. import hardware, references
from ..errors import ApiError, Json, invalid_field
from ..messages import dig
from ..references import link, resolve

_FIELD = "resource.properties"
_SCHEDULING = f"{_FIELD}.scheduling"
_IMAGE = re.compile(r"(.*/)?global/images/(family/)?[^/]+|family/[^/]+")


def complete(project: str, properties: Json) -> None:
    """Checks the properties, and turns them into what Google stores."""
    references.check_name(f"{_FIELD}.machineType", properties.get("machineType", ""))
    references.check_labels(properties.get("labels", {}))
    _check_sizes(properties)
    _drop_resource_tags(_FIELD, properties)
    for index, accelerator in enumerate(properties.get("guestAccelerators", [])):
        field = f"{_FIELD}.guestAccelerators[{index}]"
        references.check_name(f"{field}.acceleratorType", accelerator.get("acceleratorType", ""))
        if (count := accelerator.get("acceleratorCount", 0)) < 1:
            raise invalid_field(f"{field}.acceleratorCount", count, "Must be greater than or equal to 1.")
    _fill_disks(properties)
    _fill_interfaces(project, properties)
    _fill_scheduling(properties)
    _check_run_limit(properties["scheduling"])
    _check_timeouts(properties["scheduling"])


def _at_most(field: str, count: int, most: int) -> None:
    if count > most:
        raise ApiError(
            400, f"Value for field '{field}' is too large: maximum size {most}; actual size {count}."
        )


def _check_sizes(properties: Json) -> None:
    items = dig(properties, "metadata.items", [])
    keys = [item.get("key", "") for item in items]
    if len(set(keys)) < len(keys) or "" in keys:
        raise invalid_field(f"{_FIELD}.metadata", ", ".join(keys), "Keys must be set, and distinct.")
    sizes = [len(item.get("value", "").encode(errors="replace")) for item in items]
    for index, (key, size) in enumerate(zip(keys, sizes, strict=True)):
        _at_most(f"{_FIELD}.metadata.items[{index}].key", len(key), 128)
        _at_most(f"{_FIELD}.metadata.items[{index}].value", size, 262144)
    _at_most(f"{_FIELD}.metadata", sum(sizes) + sum(map(len, keys)), 524288)
    _at_most(f"{_FIELD}.description", len(properties.get("description", "")), 2048)
    _at_most(f"{_FIELD}.tags.items", len(tags := dig(properties, "tags.items", [])), 64)
    for index, tag in enumerate(tags):
        references.check_name(f"{_FIELD}.tags.items[{index}]", tag)


def _drop_resource_tags(field: str, holder: Json) -> None:
    """They are input only."""
    _at_most(f"{field}.resourceManagerTags", len(holder.pop("resourceManagerTags", {})), 50)


def _fill_disks(properties: Json) -> None:
    disks = properties.get("disks", [])
    if [index for index, disk in enumerate(disks) if disk.get("boot")] != [0]:
        raise invalid_field(f"{_FIELD}.disks", "", "The first disk, and no other, must be the boot disk.")
    _at_most(f"{_FIELD}.disks", sum(disk.get("type") != "SCRATCH" for disk in disks), 128)
    names = [disk["deviceName"] for disk in disks if "deviceName" in disk]
    if len(set(names)) < len(names):
        raise invalid_field(f"{_FIELD}.disks", ", ".join(names), "Device names must be distinct.")
    for index, disk in enumerate(disks):
        defaults = {"type": "PERSISTENT", "mode": "READ_WRITE", "deviceName": f"persistent-disk-{index}"}
        disks[index] = defaults | disk | {"kind": "compute#attachedDisk", "index": index}
        _check_disk(f"{_FIELD}.disks[{index}]", disks[index])


def _check_disk(field: str, disk: Json) -> None:
    new, within = disk.get("initializeParams", {}), f"{field}.initializeParams"
    if new and "source" in disk:
        raise invalid_field(field, disk["source"], "Cannot specify both 'source' and 'initializeParams'.")
    if "sourceImage" in new and not _IMAGE.fullmatch(new["sourceImage"]):
        raise invalid_field(f"{within}.sourceImage", new["sourceImage"], "The URL is malformed.")
    scratch = disk["type"] == "SCRATCH"
    if scratch != (references.last(new.get("diskType", "local-ssd" if scratch else "")) == "local-ssd"):
        raise invalid_field(f"{field}.type", disk["type"], "A local-ssd, and no other disk, is SCRATCH.")
    if scratch and disk.get("boot"):
        raise invalid_field(f"{field}.type", "SCRATCH", "The boot disk must be PERSISTENT.")
    if scratch and (size := new.get("diskSizeGb", "375")) != "375":
        if size not in ("3000", "3500", "7000"):
            raise invalid_field(f"{within}.diskSizeGb", size, "A local SSD has a fixed size.")
        if disk.get("interface") == "SCSI":
            raise invalid_field(f"{field}.interface", "SCSI", "A local SSD of this size requires NVME.")
    references.check_labels(new.get("labels", {}))
    for index, policy in enumerate(new.get("resourcePolicies", [])):
        references.check_name(f"{within}.resourcePolicies[{index}]", policy)
    _drop_resource_tags(within, new)
    for name in ("sourceImageEncryptionKey", "sourceSnapshotEncryptionKey"):
        # A template does not store a customer-supplied key.
        if new.get(name, {}).keys() & {"rawKey", "rsaEncryptedKey"}:
            del new[name]


def _fill_interfaces(project: str, properties: Json) -> None:
    if not 1 <= len(properties.get("networkInterfaces", [])) <= 16:
        raise invalid_field(
            f"{_FIELD}.networkInterfaces", "", "From 1 to 16 network interfaces are required."
        )
    parents: list[str] = []
    for index, nic in enumerate(properties["networkInterfaces"]):
        field = f"{_FIELD}.networkInterfaces[{index}]"
        _check_interface(field, nic, parents)
        if "vlan" in nic:
            name = f"{nic.setdefault('parentNicName', parents[-1])}.{nic['vlan']}"
        else:
            parents.append(name := f"nic{len(parents)}")
        nic |= {"kind": "compute#networkInterface", "name": name}
        if "subnetwork" not in nic and "networkAttachment" not in nic:
            nic.setdefault("network", "global/networks/default")
        for key in ("network", "subnetwork", "networkAttachment"):
            if key in nic:
                nic[key] = link(resolve(f"{field}.{key}", nic[key], project, f"{key}s"))
        for key, kind, name in (
            ("accessConfigs", "ONE_TO_ONE_NAT", "external-nat"),
            ("ipv6AccessConfigs", "DIRECT_IPV6", "external-ipv6"),
        ):
            _at_most(f"{field}.{key}", len(nic.get(key, [])), 1)
            defaults = {"kind": "compute#accessConfig", "type": kind, "name": name, "networkTier": "PREMIUM"}
            if key in nic:
                nic[key] = [defaults | access for access in nic[key]]


def _check_interface(field: str, nic: Json, parents: list[str]) -> None:
    if "vlan" in nic and not (parents and 2 <= nic["vlan"] <= 255):
        why = "A dynamic interface has a tag from 2 to 255, and follows its parent."
        raise invalid_field(f"{field}.vlan", nic["vlan"], why)
    if "parentNicName" in nic and "vlan" not in nic:
        raise invalid_field(f"{field}.parentNicName", nic["parentNicName"], "It requires a VLAN tag.")
    for key in ("enableVpcScopedDns", "serviceClassId"):
        if nic.get(key) and "networkAttachment" not in nic:
            raise invalid_field(f"{field}.{key}", nic[key], "It requires a network attachment.")
    stack = nic.get("stackType", "IPV4_ONLY")
    if (key := {"IPV4_ONLY": "ipv6AccessConfigs", "IPV6_ONLY": "accessConfigs"}.get(stack, "")) in nic:
        raise invalid_field(f"{field}.{key}", "", f"An interface that is {stack} cannot have it.")


def _fill_scheduling(properties: Json) -> None:
    scheduling = properties.setdefault("scheduling", {})
    model = scheduling.setdefault("provisioningModel", "STANDARD")
    preemptible = model == "SPOT" or scheduling.get("preemptible", False)
    pinned = (
        not hardware.machine(properties["machineType"]).migrates
        or "guestAccelerators" in properties
        or dig(properties, "confidentialInstanceConfig.confidentialInstanceType", "SEV") != "SEV"
    )
    allowed = "TERMINATE" if preemptible or pinned else "MIGRATE"
    scheduling.setdefault("preemptible", preemptible)
    if scheduling.setdefault("onHostMaintenance", allowed) not in (allowed, "TERMINATE"):
        why = "Instances of this kind do not support live migration."
        raise invalid_field(f"{_SCHEDULING}.onHostMaintenance", "MIGRATE", why)
    if scheduling.setdefault("automaticRestart", not preemptible) and preemptible:
        why = "Scheduling must have preemptible be false when AutomaticRestart is true."
        raise invalid_field(f"{_SCHEDULING}.automaticRestart", "true", why)
    affinity = properties.get("reservationAffinity", {})
    consumes = affinity.get("consumeReservationType", "")
    specific = consumes == "SPECIFIC_RESERVATION"
    if (model == "RESERVATION_BOUND" or specific) and not (specific and {"key", "values"} <= set(affinity)):
        why = "A specific reservation must be named, with a key and a value."
        raise invalid_field(f"{_FIELD}.reservationAffinity", consumes, why)


def _check_run_limit(scheduling: Json) -> None:
    model, action = scheduling["provisioningModel"], scheduling.get("instanceTerminationAction", "")
    seconds = int(dig(scheduling, "maxRunDuration.seconds", 0))
    if model == "FLEX_START" and not 600 <= seconds <= 604800:
        why = "FLEX_START needs from 600 to 604800 seconds."
        raise invalid_field(f"{_SCHEDULING}.maxRunDuration", seconds, why)
    if end := scheduling.get("terminationTime"):
        try:
            valid = datetime.fromisoformat(end).tzinfo and "maxRunDuration" not in scheduling
        except ValueError:
            valid = False
        if not valid:
            why = "Must be a time in RFC 3339, and cannot be set together with maxRunDuration."
            raise invalid_field(f"{_SCHEDULING}.terminationTime", end, why)
    limited = bool(end) or "maxRunDuration" in scheduling
    if limited and not action and model != "SPOT":
        raise invalid_field(f"{_SCHEDULING}.instanceTerminationAction", "", "A limit on the run needs one.")
    if action and model == "STANDARD" and not (limited or scheduling["preemptible"]):
        why = (
            "You cannot specify a termination action for a VM instance that has the standard provisioning "
            "model (default)."
        )
        raise invalid_field(f"{_SCHEDULING}.instanceTerminationAction", action, why)


def _check_timeouts(scheduling: Json) -> None:
    for path, allowed, why in (
        ("hostErrorTimeoutSeconds", (0, *range(90, 331, 30)), "Must be from 90 to 330, in steps of 30."),
        ("localSsdRecoveryTimeout.seconds", range(0, 604801, 3600), "Must be whole hours, up to 168."),
        ("gracefulShutdown.maxDuration.seconds", range(1, 3601), "Must be from 1 to 3600."),
    ):
        if (value := dig(scheduling, path)) is not None and int(value) not in allowed:
            raise invalid_field(f"{_SCHEDULING}.{path}", value, why)
