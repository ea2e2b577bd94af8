"""Allocates chips from quota, capacity and reservations, zone by zone."""

from dataclasses import dataclass
from typing import Literal

from .world import Record, World

Shortage = Literal["quota", "stockout", "no-reservation", "reservation-full"]
ANY_RESERVATION = "-"


@dataclass(frozen=True)
class Need:
    zone: str
    chips: int
    reservation: str | None = None


def is_offered(world: World, zone: str, *names: str) -> bool:
    return not set(names) & set(world.zone(zone).not_offered)


def over_quota(world: World, zone: str, chips: int) -> bool:
    quota = world.zone(zone).quota
    return quota is not None and chips > 0 and world.used[f"quota/{zone}"] + chips > quota


def pool_for(world: World, need: Need) -> tuple[str, Shortage | None]:
    """Returns the pool to allocate from, and any shortage. Only a listed reservation escapes a stockout."""

    def fits(pool: str, limit: int | None) -> bool:
        return limit is None or not need.chips or world.used[pool] + need.chips <= limit

    if need.reservation and world.scenario.reservations:
        pools = {
            f"reservation/{each.zone}/{each.name}": each.chips
            for each in world.scenario.reservations
            if each.zone == need.zone and need.reservation in (ANY_RESERVATION, each.name)
        }
        pool = next((pool for pool, limit in pools.items() if fits(pool, limit)), "")
        return pool, None if pool else "reservation-full" if pools else "no-reservation"
    zone, pool = world.zone(need.zone), f"capacity/{need.zone}"
    return pool, None if not zone.stocked_out and fits(pool, zone.capacity) else "stockout"


def take(world: World, record: Record, need: Need) -> Shortage | None:
    """Allocates capacity to a record, or returns the shortage. Quota is charged separately."""
    pool, shortage = pool_for(world, need)
    if not shortage:
        world.add_usage(record, {pool: need.chips})
    return shortage


def give_back(world: World, record: Record) -> None:
    """Releases a record's capacity. Its quota stays in use for as long as it exists."""
    world.hold(record, {pool: chips for pool, chips in record.holds.items() if pool.startswith("quota/")})
