"""Reads what bounds an offer in a zone: quota limits, its reservation, and whether the type is offered."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...catalog import shapes
from ...core.schema.references import is_zone, last, region_of
from ...core.schema.usage import Offer, Pool
from ...core.schema.values import counted
from ...errors import HypercomputeError
from ...quota import reading, reservations
from ...quota.ids import GLOBAL, Quota, quota_of

if TYPE_CHECKING:
    from ...core.gcp.connection import Cloud

TIME_LIMIT = 5.0
_MARGIN = 0.5
"""Of the time limit, for the work between waits."""
_LOADING = threading.Lock()
"""Google's packages import each other, which is not safe on several threads at once."""
_RESERVATIONS = {Pool.TPU_API: reservations.any_reservation, Pool.COMPUTE: reservations.compute_reservation}
_Read = tuple[Any, ...]
"""A function of a Cloud, and its other arguments."""


@dataclass(frozen=True)
class Place:
    """One offer in one zone."""

    project: str
    pool: Pool
    offer: Offer
    zone: str

    @property
    def quota(self) -> Quota | None:
        return quota_of(self.pool.value, self.offer.unit.type or "", self.offer.capacity or "")

    @property
    def reservation(self) -> str | None:
        named = self.offer.reservation if is_zone(self.zone) else None
        return named and reservations.reservation_id(named, self.project, self.zone)

    def bound_keys(self) -> list[Hashable]:
        """The `Bound.key` of each limit that could hold here."""
        quota = self.quota
        keys: list[Hashable] = [(self.project, quota, each) for each in quota.ids(self.zone)] if quota else []
        return [*keys, self.reservation] if self.reservation else keys


@dataclass(frozen=True)
class Bound:
    key: Hashable
    chips: int
    text: str
    doubt: str = ""
    """Why it may not hold."""
    used: int = 0
    """The chips that the project has in use under it, as far as they were counted."""


class _NotReadError(Exception):
    """Its text says why."""


class Survey:
    """Makes each read once, in parallel with the others that a resource needs."""

    def __init__(self, preflight: bool) -> None:
        """Pre-flight also reads use and offered types, and has one time limit for all."""
        self._preflight = preflight
        self._reads: dict[Hashable, tuple[futures.Future[Any], float]] = {}
        self._left = TIME_LIMIT - _MARGIN

    def bounds(
        self, places: Iterable[Place], connect: Callable[[], Cloud]
    ) -> tuple[dict[Place, list[Bound]], list[str]]:
        """The bounds of each place, and what could not be read."""
        places = list(places)
        wanted = {key: read for place in places for key, read in self._wanted(place)}
        if wanted and not self._preflight:
            # On a busy machine, loading Google's libraries would use up the time of the check that guards
            # running chips. A failure comes again in each read, which reports it.
            with _LOADING, contextlib.suppress(HypercomputeError):
                connect()
        began = time.monotonic()
        for key in wanted.keys() - self._reads.keys():
            if self._left > 0:
                self._reads[key] = (
                    _started(wanted[key], connect, retrying=not self._preflight),
                    began + self._left,
                )
        for future, deadline in [self._reads[key] for key in wanted if key in self._reads]:
            futures.wait([future], max(deadline - time.monotonic(), 0))
        self._left -= (time.monotonic() - began) * self._preflight
        unread: dict[str, None] = {}
        found: dict[Place, list[Bound]] = {place: [] for place in places}
        for place in places:
            for find in (self._quota, self._reservation, self._offered):
                try:
                    found[place] += find(place, places, unread)
                except _NotReadError as error:
                    unread[str(error)] = None
        return found, list(unread)

    def _wanted(self, place: Place) -> Iterator[tuple[Hashable, _Read]]:
        project, zone, api, quota = place.project, place.zone, place.pool.value, place.quota
        if quota:
            for name in quota.ids(zone).values():
                yield (project, name), (reading.quota_info, project, quota, name)
            if self._preflight and is_zone(zone):
                yield (project, api, zone), (reading.used_in, project, api, zone)
        if place.reservation:
            yield place.reservation, (_RESERVATIONS[place.pool], place.reservation)
        if self._preflight and _is_listed(place):
            wanted = place.offer.unit.type
            yield (project, zone, wanted), (reading.is_offered, project, api, zone, wanted)

    def _answer(self, key: Hashable, what: str) -> Any:
        future = self._reads[key][0] if key in self._reads else None
        if future is None or not future.done():
            raise _NotReadError(f"{what} (no answer within {TIME_LIMIT:.0f} s)")
        try:
            return future.result()
        except HypercomputeError as error:
            raise _NotReadError(f"{what} ({error.message.removesuffix('.')})") from None
        except (LookupError, TypeError, ValueError, AttributeError):
            raise _NotReadError(f"{what} (Google's answer was not in the expected form)") from None

    def _quota(self, place: Place, places: list[Place], unread: dict[str, None]) -> Iterator[Bound]:
        if (quota := place.quota) is None:
            if place.offer.capacity != "reserved":
                unread["quota (no quota id is known for this type)"] = None
            return
        ids, infos = quota.ids(place.zone), {}
        for where, name in ids.items():
            try:
                infos[where] = self._answer((place.project, name), "quota")
            except _NotReadError as error:
                unread[str(error)] = None
        if len(infos) == len(ids) and not any(infos[where] for where in ids if where != GLOBAL):
            unread[f"quota ({quota.service} has no quota {ids[place.zone]})"] = None
        for where, info in infos.items():
            if info and (limit := reading.limit_in(info, quota, where)) is not None:
                chips, used = limit // quota.per_chip, 0
                zones = {each.zone for each in places if where in (each.zone, region_of(each.zone), GLOBAL)}
                for zone in filter(is_zone, zones if self._preflight else ()):
                    try:
                        used += self._answer((place.project, quota.api, zone), "the use of quota")[quota]
                    except _NotReadError as error:
                        unread[str(error)] = None
                text = f"quota {ids[where]} is {counted(limit, quota.unit)}"
                text += f" ({counted(chips, 'chip')})" * (quota.unit == "core")
                text += f" in {where}" * (where != GLOBAL)
                doubt = quota.doubt_at(where) or ("" if limit else "a limit of 0 is not always enforced")
                yield Bound((place.project, quota, where), chips, text, doubt, used // quota.per_chip)

    def _reservation(self, place: Place, *_: object) -> Iterator[Bound]:
        if not (name := place.reservation):
            return
        found, subject = self._answer(name, "the reservation"), f"reservation {last(name)}"
        doubt = "" if self._preflight else "a reservation may change, or be another project's"
        if found is None:
            yield Bound(name, 0, f"{subject} does not exist in {name.split('/')[3]}", doubt)
        elif not found.is_ready:
            yield Bound(name, 0, f"{subject} is {found.state}", "it may be ready in time")
        elif found.chips is not None:
            used = (found.chips_in_use or 0) * self._preflight
            yield Bound(name, found.chips, f"{subject} has {counted(found.chips, 'chip')}", doubt, used)

    def _offered(self, place: Place, *_: object) -> Iterator[Bound]:
        key = place.project, place.zone, place.offer.unit.type
        if self._preflight and _is_listed(place) and not self._answer(key, "the offered types"):
            yield Bound(key, 0, f"{place.zone} does not offer {place.offer.unit.type}")


def _is_listed(place: Place) -> bool:
    """Whether the API lists the type wherever it can be had. The TPU API takes some that it never lists."""
    generation = shapes.GENERATIONS.get(place.offer.unit.accelerator or "")
    return is_zone(place.zone) and (place.pool is Pool.COMPUTE or bool(generation and generation.api_enum))


def _started(read: _Read, connect: Callable[[], Cloud], retrying: bool) -> futures.Future[Any]:
    """Starts a read on a thread that nothing waits for at exit. Loading Google's libraries is part of it."""
    future: futures.Future[Any] = futures.Future()

    def run() -> None:
        try:
            with _LOADING:
                cloud = connect()
            call = functools.partial(read[0], cloud, *read[1:])
            future.set_result(call() if retrying else cloud.without_retries(call))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
