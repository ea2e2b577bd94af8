"""Compute Engine machine types: their chips, and their default image, boot disk and NIC type."""

import math
import re
from dataclasses import dataclass

from ..core.schema import values
from . import shapes

_IMAGES = "projects/ubuntu-os-accelerator-images/global/images/family/"
_TPU_IMAGE = f"{_IMAGES}ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e"
_A4X_IMAGE = f"{_IMAGES}ubuntu-accelerator-2404-arm64-with-nvidia-580"
_CHIPS = re.compile(r"-([1-9][0-9]?)([tg])(?:-[a-z]+)*$")

normalize = values.machine_type("ct6e-standard-4t")


@dataclass(frozen=True)
class Family:
    image: str | None = None
    boot_disk_type: str | None = None
    nic_type: str | None = None


_FAMILIES = {
    "ct5p-": Family(_TPU_IMAGE, "pd-balanced"),
    "ct6e-": Family(_TPU_IMAGE, "hyperdisk-balanced"),
    "tpu7x-": Family(f"{_IMAGES}ubuntu-accel-2404-amd64-tpu-tpu7x", "hyperdisk-balanced"),
    "a4x-max": Family(_A4X_IMAGE, "hyperdisk-balanced", "IDPF"),
    "a4x-": Family(_A4X_IMAGE, "hyperdisk-balanced", "GVNIC"),
    "a4-": Family(boot_disk_type="hyperdisk-balanced"),
    "a3-ultra": Family(boot_disk_type="hyperdisk-balanced"),
}
_WITHOUT_TOPOLOGY = re.compile(r"(a[234]|[cegmnt][1-4][ad]?|h[34]d?)-")


def family(machine_type: str) -> Family:
    return next((found for start, found in _FAMILIES.items() if machine_type.startswith(start)), Family())


def chips(machine_type: str) -> int:
    """The TPU chips or GPUs of one VM, or 0 if the name of its machine type does not say."""
    match = _CHIPS.search(machine_type)
    return int(match[1]) if match else 0


def is_tpu(machine_type: str) -> bool:
    match = _CHIPS.search(machine_type)
    return match is not None and match[2] == "t"


def is_a4x(machine_type: str) -> bool:
    return machine_type.startswith("a4x-")


def shape_for(machine_type: str, topology: str) -> shapes.Shape:
    """The shape of a group with a topology. Raises ValueError, with the fix, if there can be none."""
    if shape := shapes.of_machine(machine_type, topology):
        return shape
    total, each = math.prod(shapes.axes_of(topology)), chips(machine_type)
    if _WITHOUT_TOPOLOGY.match(machine_type) or not each:
        raise ValueError(f"{machine_type} takes no topology; only TPU and A4X machine types do")
    if total % each:
        raise ValueError(f"{total} chips do not fill whole VMs of {machine_type}, which have {each} each")
    generation = machine_type.partition("-")[0]
    warning = f"this library does not know {machine_type}, and assumes that it has {each} chips"
    name = f"{generation}-{topology}"
    return shapes.Shape(generation, name, topology, total, total // each, machine_type, warning)
