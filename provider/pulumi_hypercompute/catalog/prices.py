"""List prices: the table that ships with the library, under the user's own rows."""

from __future__ import annotations

import csv
import datetime
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..core.schema.usage import Unit
from . import shapes

ANY_REGION = "*"
BILLING_CATALOG = "billing-catalog"
"""The source of the rows that `hypercompute prices --update` writes."""
CAPACITIES = ("on-demand", "spot", "flex-start", "calendar", "commit-1y", "commit-3y")
SPOT_GOES_STALE = datetime.timedelta(days=60)
_SPLIT = ("v2", "v3")
TPU_NAMES = (
    *(f"{name}-{form}" for name in _SPLIT for form in ("device", "pod")),
    *(name for name in shapes.GENERATIONS if name not in _SPLIT),
)


class Price(NamedTuple):
    """One row. Its fields are the columns of a price file."""

    accelerator: str
    """One of TPU_NAMES, or a machine type."""
    region: str
    capacity: str
    unit: str
    """"chip" or "vm"."""
    usd_per_hour: float
    source: str
    as_of: str
    """A day or a month in ISO form, two days if the file was ambiguous, or "" if it is not known."""

    def is_rough(self, today: datetime.date) -> bool:
        """Whether it is a spot price that may have moved a long way since."""
        return self.capacity == "spot" and "" < self.as_of < (today - SPOT_GOES_STALE).isoformat()


@functools.cache
def shipped() -> dict[tuple[str, str, str], Price]:
    with Path(__file__).with_name("prices.csv").open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return {
        (a, r, c): Price(a, r, c, unit, float(usd), source, day) for a, r, c, unit, usd, source, day in rows
    }


class Prices:
    """The user's rows outrank the shipped ones, which are read on first use."""

    def __init__(self, own: Iterable[Price] = ()) -> None:
        self._own = {price[:3]: price for price in own}

    @property
    def own(self) -> list[Price]:
        return list(self._own.values())

    def find(self, accelerator: str, region: str, capacity: str) -> Price | None:
        return (
            self._own.get((accelerator, region, capacity))
            or self._own.get((accelerator, ANY_REGION, capacity))
            or shipped().get((accelerator, region, capacity))
        )

    def is_list_price(self, price: Price) -> bool:
        return price.source == BILLING_CATALOG or self._own.get(price[:3]) != price

    def __iter__(self) -> Iterator[Price]:
        """Every row that is not outranked."""
        yield from self._own.values()
        yield from (price for key, price in shipped().items() if self.find(*key) is price)


SHIPPED = Prices()


def priced_as(unit: Unit) -> str | None:
    """The `accelerator` of the rows that price a unit."""
    if unit.accelerator in _SPLIT:
        single = unit.type in (f"{unit.accelerator}-8", "ct3-hightpu-4t", "ct3-hightpu-4t-tpu")
        return f"{unit.accelerator}-{'device' if single else 'pod'}"
    return unit.accelerator if unit.accelerator in shapes.GENERATIONS else unit.type
