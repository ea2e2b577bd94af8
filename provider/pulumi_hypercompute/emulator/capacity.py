"""Who gets chips: quota, capacity and reservations, zone by zone."""

from dataclasses import dataclass
from typing import Literal

from .world import Record, World

Shortage = Literal["quota", "stock", "no-reservation", "reservation-full"]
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
    """Where the chips would come from, or why not. Only a listed reservation escapes a stock-out."""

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
    return pool, None if not zone.stocked_out and fits(pool, zone.capacity) else "stock"


def take(world: World, record: Record, need: Need) -> Shortage | None:
    """Add chips to what a record holds, leaving quota aside."""
    pool, shortage = pool_for(world, need)
    if not shortage:
        take_from(world, record, pool, need.chips)
    return shortage


def take_quota(world: World, record: Record, zone: str, chips: int) -> None:
    take_from(world, record, f"quota/{zone}", chips)


def take_from(world: World, record: Record, pool: str, chips: int) -> None:
    world.hold(record, record.holds | {pool: record.holds.get(pool, 0) + chips})


def give_back(world: World, record: Record) -> None:
    """Free the chips. Quota stays taken for as long as the object exists."""
    world.hold(record, {pool: chips for pool, chips in record.holds.items() if pool.startswith("quota/")})
