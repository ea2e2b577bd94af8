"""Allocates chips from quota, capacity and reservations, zone by zone."""

from typing import Literal

from .store import Record, Store

Shortage = Literal["quota", "stockout", "no-reservation", "reservation-full"]
ANY_RESERVATION = "-"


def is_offered(store: Store, zone: str, *names: str) -> bool:
    return not set(names) & set(store.zone(zone).not_offered)


def over_quota(store: Store, zone: str, chips: int) -> bool:
    quota = store.zone(zone).quota
    return quota is not None and chips > 0 and store.used[f"quota/{zone}"] + chips > quota


def pool_for(store: Store, zone: str, chips: int, reservation: str | None) -> tuple[str, Shortage | None]:
    """Returns the pool to allocate from, and any shortage. Only a listed reservation escapes a stockout."""

    def fits(pool: str, limit: int | None) -> bool:
        return limit is None or not chips or store.used[pool] + chips <= limit

    if reservation and store.scenario.reservations:
        pools = {
            f"reservation/{each.zone}/{each.name}": each.chips
            for each in store.scenario.reservations
            if each.zone == zone and reservation in (ANY_RESERVATION, each.name)
        }
        pool = next((pool for pool, limit in pools.items() if fits(pool, limit)), "")
        return pool, None if pool else "reservation-full" if pools else "no-reservation"
    limits, pool = store.zone(zone), f"capacity/{zone}"
    return pool, None if not limits.stocked_out and fits(pool, limits.capacity) else "stockout"


def allocate(store: Store, record: Record, chips: int, reservation: str | None) -> Shortage | None:
    """Allocates capacity to a record, or returns the shortage. Quota is charged separately."""
    pool, shortage = pool_for(store, record.location, chips, reservation)
    if not shortage:
        store.add_usage(record, {pool: chips})
    return shortage


def release(store: Store, record: Record) -> None:
    """Releases a record's capacity. Its quota stays in use for as long as it exists."""
    quota = {pool: chips for pool, chips in record.usage.items() if pool.startswith("quota/")}
    store.set_usage(record, quota)
