"""The notice of maintenance, which the TPU API and Compute Engine write alike."""

from .clock import utc
from .errors import Json
from .store import Store

NOTICE = 7 * 86400
"""Seconds from a notice to its window, unless another time is asked for."""
_WINDOW = 4 * 3600


def notice(store: Store, starts_in: float, can_reschedule: bool, *, planned: bool = True) -> Json:
    start = store.now + starts_in
    return {
        "type": "SCHEDULED" if planned else "UNSCHEDULED",
        "maintenanceStatus": "PENDING",
        "canReschedule": can_reschedule,
        "windowStartTime": utc(start),
        "latestWindowStartTime": utc(start),
        "windowEndTime": utc(start + _WINDOW),
    }


def begun(store: Store, pending: Json, seconds: float) -> Json:
    window = {"windowStartTime": utc(store.now), "windowEndTime": utc(store.now + seconds)}
    return pending | window | {"maintenanceStatus": "ONGOING", "canReschedule": False}


def is_at(upcoming: Json | None, status: str, start: str) -> bool:
    """Whether a scheduled event still concerns the notice that an object has."""
    return bool(upcoming and (upcoming["maintenanceStatus"], upcoming["windowStartTime"]) == (status, start))


def why_not_now(upcoming: Json | None) -> str | None:
    """Why a user cannot start it."""
    if not upcoming or upcoming["maintenanceStatus"] != "PENDING":
        return "there is no pending maintenance"
    return None if upcoming.get("canReschedule") else "the maintenance cannot be rescheduled"
