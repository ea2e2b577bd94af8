"""Finds the rows of the price table that a query asks for."""

import contextlib
import datetime
import re
from collections.abc import Callable
from typing import Any

from ...catalog import machines, price_file, shapes, zones
from ...catalog.cost_wording import hourly, unit_price
from ...catalog.prices import ANY_REGION, CAPACITIES, Price, Prices, priced_as
from ...core.schema import values
from ...core.schema.parsing import format_value
from ...core.schema.references import is_region, region_of
from ...core.schema.usage import Unit
from ...errors import HypercomputeError
from .._table import table
from .._terminal import printable

SETTING = "hypercompute:prices"
QUERY_HELP = (
    "A generation (v6e), type (v6e-16), machine type, GPU (h100), region or kind of capacity, or several."
)


def search(known: Prices, query: str, today: datetime.date) -> list[dict[str, Any]]:
    """A row must match one of the query's accelerators, one of its regions and one of its capacities."""
    tests: dict[str, list[Callable[[Price], bool]]] = {}
    sized: dict[str, shapes.Shape] = {}
    for word in re.findall(r"[^\s,]+", query.lower()):
        column, test = _test(word, known, sized)
        tests.setdefault(column, []).append(test)
    found = [price for price in known if all(any(test(price) for test in group) for group in tests.values())]
    if not found:
        raise HypercomputeError(
            f"There is no price for {format_value(query)}.", f"Try --update, or give your own in {SETTING}."
        )
    found.sort(
        key=lambda each: (each.accelerator, CAPACITIES.index(each.capacity), each.usd_per_hour, each.region)
    )
    return [_row(price, sized.get(price.accelerator), today) for price in found]


def _test(word: str, known: Prices, sized: dict[str, shapes.Shape]) -> tuple[str, Callable[[Price], bool]]:
    with contextlib.suppress(ValueError):
        capacity = price_file.CAPACITY(word)
        return "capacity", lambda price: price.capacity == capacity
    regions = {price.region for price in known}
    if (region := region_of(word)) in regions or is_region(region):
        return "region", lambda price: price.region in (region, ANY_REGION)
    if any(each.startswith(f"{word}-") for each in regions):
        return "region", lambda price: price.region.startswith((f"{word}-", ANY_REGION))
    names = {price.accelerator for price in known}
    wanted = _accelerators(word, names, sized)
    if not (wanted or machines.family(f"{word}-").accelerator):
        similar = values.did_you_mean(word, [*names, *regions, *CAPACITIES])
        raise HypercomputeError(f"{format_value(word)}: {similar or 'nothing matches'}", QUERY_HELP)
    return "accelerator", lambda price: price.accelerator in wanted


def _accelerators(word: str, names: set[str], sized: dict[str, shapes.Shape]) -> set[str]:
    generation = shapes.generation_named(word) or shapes.generation_of_machine(word)
    start = generation.name if generation else word
    if found := {name for name in names if f"{name}-".startswith(f"{start}-")}:
        return found
    if found := {name for name in names if word in (machines.family(name).model or "").lower().split()}:
        return found
    try:
        shape = shapes.of_type(word) if re.fullmatch(r".+-[0-9][0-9x]*", word) else None
    except ValueError as error:
        raise HypercomputeError(f"{format_value(word)}: {error}") from None
    if shape and (name := priced_as(Unit(shape.accelerator_type, shape.generation))):
        sized[name] = shape
        return {name}
    return set()


def _row(price: Price, shape: shapes.Shape | None, today: datetime.date) -> dict[str, Any]:
    listed = [
        zone
        for zone in zones.listed_zones(price.accelerator)
        if price.region in (region_of(zone), ANY_REGION)
    ]
    row = price._asdict() | {"rough_guide": price.is_rough(today), "zones": listed}
    if shape:
        row |= {
            "type": shape.accelerator_type,
            "type_usd_per_hour": round(shape.chips * price.usd_per_hour, 6),
        }
    return row


def as_table(rows: list[dict[str, Any]]) -> str:
    lines = [["ACCELERATOR", "CAPACITY", "REGION", "PER HOUR", "KNOWN ZONES", "AS OF", "SOURCE"]]
    for row in rows:
        usd = f"{unit_price(row['usd_per_hour'])}/{row['unit']}"
        usd += f", {hourly(row['type_usd_per_hour'])}/{row['type']}" if "type" in row else ""
        listed = ",".join(zone.removeprefix(f"{row['region']}-") for zone in row["zones"])
        day = row["as_of"] + (" *" if row["rough_guide"] else "")
        listed = "any" if listed and row["region"] == ANY_REGION else listed
        lines.append(
            [
                row["accelerator"],
                row["capacity"],
                row["region"],
                usd,
                listed or "-",
                day or "-",
                printable(row["source"]),
            ]
        )
    rough = "\n* An old spot price, so only a rough guide. --update reads today's."
    return table(lines) + (rough if any(row["rough_guide"] for row in rows) else "")
