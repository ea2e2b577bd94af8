"""Puts a cost into one line."""

import datetime
from collections.abc import Iterable

from ..core.schema.usage import Usage
from ..core.schema.values import counted
from .costs import HOURS_A_MONTH, Cost, Term, cost_of
from .prices import Prices

_TERMS_SHOWN = 3


def hourly(usd: float) -> str:
    return f"${usd:,.2f}"


def monthly(usd_per_hour: float) -> str:
    return f"${usd_per_hour * HOURS_A_MONTH:,.0f}"


def unit_price(usd: float) -> str:
    """With two to four decimals."""
    text = f"${usd:,.4f}"
    return text[:-2] + text[-2:].rstrip("0")


def _span(low: str, high: str) -> str:
    return high if low == high else f"{low} to {high}"


def _some(items: list[str], joiner: str) -> str:
    more = [f"{len(items) - _TERMS_SHOWN} more"] if items[_TERMS_SHOWN + 1 :] else items[_TERMS_SHOWN:]
    return joiner.join([*items[:_TERMS_SHOWN], *more])


def why_unpriced(cost: Cost, secret: bool) -> str:
    """What a cost leaves out, or "" if it is whole."""
    reasons = [f"no price for {_some(list(cost.missing), '; ')}"] if cost.missing else []
    if cost.unknown:
        hidden = "is secret or not known yet" if secret else "is not known yet"
        reasons.append(f"no price while the type, capacity, zone or size {hidden}")
    return "; ".join(reasons)


def run_total(cost: Cost) -> float | None:
    """What one run costs, if all that is paid for is flex-start with a known run time."""
    paid = [term for term in cost.dearest if term.price]
    if not paid or not all(term.offer.run_seconds for term in paid):
        return None
    return sum(term.usd_per_hour * (term.offer.run_seconds or 0) / 3600 for term in paid)


def describe(
    usages: tuple[Usage, ...], before: tuple[Usage, ...], prices: Prices, today: datetime.date, secret: bool
) -> str:
    """`before` is empty for a resource that held nothing."""
    cost, old = cost_of(usages, prices), cost_of(before, prices)
    was = f", was {_span(hourly(old.low), hourly(old.high))}/h" if before and old.is_whole else ""
    unpriced = why_unpriced(cost, secret)
    if not usages:
        return f"it holds no accelerator any more{was}."
    if not any(term.price for term in cost.dearest):
        parts = [_some([_term(term) for term in cost.dearest], " + "), unpriced]
        reserved = "paid by the reservation" if cost.is_whole and not cost.dearest else ""
        return f"{'; '.join(filter(None, parts)) or reserved}{was if old.high else ''}."
    periods = [f"{_span(monthly(cost.low), monthly(cost.high))}/month"]
    if (total := run_total(cost)) is not None:
        hours = {f"{(term.offer.run_seconds or 0) / 3600:.3g}h" for term in cost.dearest if term.price}
        periods.append(f"{hourly(total)} for a run{f' of {hours.pop()}' if len(hours) == 1 else ''}")
    served = " once served" if all(usage.queued for usage in usages) else ""
    head = f"about {_span(hourly(cost.low), hourly(cost.high))}/h{served} ({', '.join(periods)}){was}"
    terms = _some([_term(term) for term in sorted(cost.dearest, key=lambda t: -t.usd_per_hour)], " + ")
    parts = [f"{head}: {'at most ' if hourly(cost.low) != hourly(cost.high) else ''}{terms}"]
    parts += [f"up to {hourly(cost.peak)}/h with surge"] if hourly(cost.peak) != hourly(cost.high) else []
    parts += [dates((*cost.cheapest, *cost.dearest), prices, today), unpriced]
    return "; ".join(filter(None, parts)) + "."


def _term(term: Term) -> str:
    unit, price = term.offer.unit, term.price
    noun = f"{unit.type} VM" if price and price.unit == "vm" else f"{unit.accelerator or unit.type} chip"
    if price is None:
        return (
            f"{counted(term.quantity, noun)} paid by the reservation"
            if term.quantity
            else "paid by the reservation"
        )
    where = f" in {term.region}" if term.region else ""
    return f"{counted(term.quantity, noun)} x {unit_price(price.usd_per_hour)}, {price.capacity}{where}"


def dates(terms: Iterable[Term], prices: Prices, today: datetime.date) -> str:
    """Whose prices these are, and how old."""
    used = {term.price for term in terms if term.price}
    parts = []
    for label, own in (("list price", False), ("your price", True)):
        if group := [price for price in used if prices.is_list_price(price) is not own]:
            days = sorted(price.as_of for price in group if price.as_of)
            when = f" of {_span(days[0], days[-1])}" if days else ""
            parts.append(f"{label}{'s' if group[1:] else ''}{when}")
    rough = any(price.is_rough(today) for price in used)
    return " and ".join(parts) + (", a rough guide as spot prices move" if rough else "")
