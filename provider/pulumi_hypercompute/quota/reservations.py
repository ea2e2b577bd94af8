"""Reads a reservation, from Compute Engine or else from the TPU API."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..catalog import machines, shapes
from ..core.gcp.api_errors import Json
from ..core.gcp.reading import unless_missing
from ..core.schema.references import is_zone, last, relative

if TYPE_CHECKING:
    from ..core.gcp.connection import Cloud

_REFERENCE = re.compile(
    r"(?:projects/(?P<project>[^/]+)/)?(?:(?:zones|locations)/(?P<zone>[^/]+)/)?(?:reservations/)?"
    r"(?P<name>[a-z][-a-z0-9]*)(?:/reservationBlocks/.+)?"
)


@dataclass(frozen=True)
class Reservation:
    id: str
    state: str
    chips: int | None
    """How many can be used now. None if Google's answer does not tell."""
    chips_in_use: int | None
    machine_type: str | None = None
    dense: bool = False

    @property
    def is_ready(self) -> bool:
        return self.state in ("READY", "UPDATING", "ACTIVE")


def reservation_id(reference: str, project: str, zone: str) -> str | None:
    """Compute Engine's full name for a reservation, or for a block's. None if it is not well formed."""
    if not (found := _REFERENCE.fullmatch(relative(reference))):
        return None
    return (
        f"projects/{found['project'] or project}/zones/{found['zone'] or zone}/reservations/{found['name']}"
    )


def compute_reservation(cloud: Cloud, name: str) -> Reservation | None:
    if (found := unless_missing(lambda: cloud.json("compute", "GET", f"compute/v1/{name}"))) is None:
        return None
    specific, aggregate = found.get("specificReservation", {}), found.get("aggregateReservation", {})
    machine_type = specific.get("instanceProperties", {}).get("machineType")
    chips = in_use = None
    if machine_type and (each := machines.chips(machine_type)):
        chips = each * int(specific.get("assuredCount", specific.get("count", 0)))
        in_use = each * int(specific.get("inUseCount", 0))
    elif aggregate:
        chips = _accelerators(aggregate["reservedResources"]) if "reservedResources" in aggregate else None
        in_use = _accelerators(aggregate.get("inUseResources", []))
    dense = found.get("deploymentType") == "DENSE"
    return Reservation(name, found.get("status", ""), chips, in_use, machine_type, dense)


def machine_type_of(cloud: Cloud, reference: str, project: str, location: str) -> str | None:
    """A bare name is looked for in each zone of a region, and counts if all that have it agree."""
    zones = [location]
    if not is_zone(location):
        zones = cloud.json("compute", "GET", f"compute/v1/projects/{project}/regions/{location}").get(
            "zones", []
        )
    names = filter(None, {reservation_id(reference, project, last(zone)) for zone in zones})
    types = {found.machine_type for name in names if (found := compute_reservation(cloud, name))}
    return types.pop() if len(types) == 1 else None


def _accelerators(resources: list[Json]) -> int:
    return sum(int(each.get("accelerator", {}).get("acceleratorCount", 0)) for each in resources)


def any_reservation(cloud: Cloud, name: str) -> Reservation | None:
    """The TPU API has reservations of its own, which it lists only in v2alpha1."""
    if found := compute_reservation(cloud, name):
        return found
    parent = name.rpartition("/")[0].replace("/zones/", "/locations/")
    for each in unless_missing(lambda: cloud.items("tpu", f"v2alpha1/{parent}", "reservations")) or ():
        if last(each["name"]) == last(name):
            return _of_tpu_api(each)
    return None


def _of_tpu_api(found: Json) -> Reservation:
    standard, state = found.get("standard", {}), found.get("state", "")
    generation = shapes.generation_named(standard.get("resourceType", ""))
    per_chip = {"CHIPS": 1, "CORES": generation and generation.cores_per_chip}.get(
        standard.get("capacityUnits")
    )
    if not per_chip or "size" not in standard:
        return Reservation(found["name"], state, None, None)
    in_use = int(standard.get("usage", {}).get("total", 0))
    return Reservation(found["name"], state, int(standard["size"]) // per_chip, in_use // per_chip)


def blocks(cloud: Cloud, reservation: Reservation) -> list[Json]:
    """Only a dense reservation has any."""
    path = f"compute/v1/{reservation.id}/reservationBlocks"
    return cloud.items("compute", path, "items") if reservation.dense else []
