"""Which zones are known to have each accelerator. Google changes that often, so it only ever warns."""

import csv
import functools
from pathlib import Path

from ..core.schema.references import region_of
from ..core.schema.usage import Unit
from .prices import TPU_NAMES, priced_as

AS_OF = "2026-10"
_SUGGESTED = 3


@functools.cache
def _table() -> dict[str, dict[str, bool]]:
    """For each TPU or GPU series, its zones, and whether Google's own pages list each."""
    table: dict[str, dict[str, bool]] = {}
    with Path(__file__).with_name("zones.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            table.setdefault(row["accelerator"], {})[row["zone"]] = "google-" in row["source"]
    return table


def _series(accelerator: str) -> str:
    return accelerator if accelerator in TPU_NAMES else "-".join(accelerator.split("-")[:2])


def listed_zones(accelerator: str) -> list[str]:
    """Those on Google's pages. Several of the others are for single customers."""
    return sorted(zone for zone, public in _table().get(_series(accelerator), {}).items() if public)


@functools.lru_cache(maxsize=1024)
def zone_warning(unit: Unit, location: str) -> str | None:
    """Why a zone or region may not have the unit's type. None also if the table lacks the type."""
    name = _series(priced_as(unit) or "")
    zones = _table().get(name)
    if not zones or location in zones or location in map(region_of, zones):
        return None
    region, area = region_of(location), location.partition("-")[0]
    nearest = sorted(
        listed_zones(name), key=lambda zone: (region_of(zone) != region, not zone.startswith(area))
    )
    advice = f" Google lists it in {', '.join(nearest[:_SUGGESTED])}." if nearest else ""
    return f"{location} is not known to have {name} (as of {AS_OF}); it is sent as written.{advice}"
