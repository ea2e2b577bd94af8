"""What usage costs an hour, at its cheapest and its dearest."""

import functools
from dataclasses import dataclass, replace

from ..core.schema.usage import Offer, Usage
from .prices import ANY_REGION, SHIPPED, Price, Prices, priced_as

HOURS_A_MONTH = 730


@dataclass(frozen=True)
class Term:
    """Some units of one offer, in one region."""

    offer: Offer
    units: int
    region: str | None
    price: Price | None
    """None for reserved capacity, which its reservation pays for."""

    @property
    def quantity(self) -> int:
        """The chips or VMs that the price is multiplied by."""
        unit = self.offer.unit
        return self.units * ((unit.vms if self.price and self.price.unit == "vm" else unit.chips) or 0)

    @property
    def usd_per_hour(self) -> float:
        return self.quantity * self.price.usd_per_hour if self.price else 0.0


@dataclass(frozen=True)
class Cost:
    """Dollars an hour for the offers that have a price. It is the whole cost only if `is_whole`."""

    cheapest: tuple[Term, ...] = ()
    dearest: tuple[Term, ...] = ()
    peak: float = 0.0
    """The dearest end, with a surge and a slice that moves back."""
    missing: tuple[str, ...] = ()
    """What has no price, such as "v6e, flex-start in us-central1"."""
    unknown: bool = False
    """Whether a type, capacity, zone or count that it depends on is not known."""

    @property
    def low(self) -> float:
        return sum(term.usd_per_hour for term in self.cheapest)

    @property
    def high(self) -> float:
        return sum(term.usd_per_hour for term in self.dearest)

    @property
    def is_whole(self) -> bool:
        return not (self.missing or self.unknown)


@functools.lru_cache(maxsize=1024)
def cost_of(usages: tuple[Usage, ...], prices: Prices = SHIPPED) -> Cost:
    cheapest: list[Term] = []
    dearest: list[Term] = []
    peak, missing, unknown = 0.0, [], False
    for usage in usages:
        priced: dict[Offer, list[Term]] = {}
        for offer in usage.offers:
            for region in offer.regions if offer.most != 0 else ():
                found = _one_unit(offer, region, prices)
                if isinstance(found, Term):
                    priced.setdefault(offer, []).append(found)
                elif found:
                    missing.append(found)
                else:
                    unknown = True
        if usage.count is None:
            unknown |= any(offer.capacity != "reserved" for offer in usage.offers)
            continue
        usage = replace(usage, offers=tuple(priced))
        cheapest += _end(replace(usage, count=(usage.count or 0) - usage.dynamic), priced, sign=-1)
        dearest += _end(usage, priced, sign=1)
        peak += sum(term.usd_per_hour for term in _end(usage, priced, sign=1, peak=True))
    return Cost(tuple(cheapest), tuple(dearest), peak, tuple(dict.fromkeys(missing)), unknown)


def _one_unit(offer: Offer, region: str | None, prices: Prices) -> Term | str | None:
    """The price of one unit, or else what has no price, or else None if an unknown decides."""
    if offer.capacity == "reserved":
        return Term(offer, 1, region, None)
    if (name := priced_as(offer.unit)) is None or offer.capacity is None:
        return None
    if (price := prices.find(name, region or ANY_REGION, offer.capacity)) is None:
        return region and f"{name}, {offer.capacity} in {region}"
    term = Term(offer, 1, region, price)
    return term if term.quantity else None


def _end(usage: Usage, priced: dict[Offer, list[Term]], sign: int, peak: bool = False) -> list[Term]:
    """The dearest end of the range, or with a negative `sign` the cheapest."""
    picked = {offer: max(terms, key=lambda term: sign * term.usd_per_hour) for offer, terms in priced.items()}
    filled = usage.fill(lambda offer: sign * picked[offer].usd_per_hour, peak=peak)
    return [replace(picked[offer], units=units) for offer, units in filled]
