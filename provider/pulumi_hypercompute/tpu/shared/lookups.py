"""Lookups in the Cloud TPU API: nodes, accelerator types, runtime versions and guest attributes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ...core.gcp.api_errors import ApiError, Cause, Json
from ...core.gcp.connection import Cloud
from ...core.gcp.reading import unless_missing
from ...core.schema.references import last
from ...errors import TimedOutError
from .api import Tpu

ALL_ZONES = "-"
_ZONE_LIMIT = 20
"""Seconds after which one zone of many counts as unreachable."""


@dataclass
class Listing:
    items: list[Json] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)


def listing(cloud: Cloud, project: str, zone: str, collection: str) -> Listing:
    """Every page of a collection, in one zone or in all."""
    try:
        return _pages(cloud, f"projects/{project}/locations/{zone}", collection)
    except ApiError as error:
        # Google does not document that it takes "-", nor how it would refuse it.
        refusals = (Cause.INVALID, Cause.NOT_FOUND, Cause.PERMISSION, Cause.ZONE_CLOSED)
        if zone != ALL_ZONES or error.cause not in refusals:
            raise
    return _zone_by_zone(cloud, project, collection)


def _pages(cloud: Cloud, parent: str, collection: str) -> Listing:
    pages = list(cloud.pages("tpu", f"v2/{parent}/{collection}"))
    return Listing(
        [item for page in pages for item in page.get(collection, [])],
        sorted({last(zone) for page in pages for zone in page.get("unreachable", [])}),
    )


def _zone_by_zone(cloud: Cloud, project: str, collection: str) -> Listing:
    def list_zone(parent: str) -> Listing | ApiError | TimedOutError:
        try:
            return _pages(Cloud(cloud.connection, cloud.call.afterwards(_ZONE_LIMIT)), parent, collection)
        except (ApiError, TimedOutError) as error:
            return error

    parents = Tpu(cloud).locations(project)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(list_zone, parents))
    errors = [answer for answer in answers if not isinstance(answer, Listing)]
    if errors and len(errors) == len(answers):
        raise errors[0]
    zones = [
        answer if isinstance(answer, Listing) else Listing(unreachable=[last(parent)])
        for parent, answer in zip(parents, answers, strict=True)
    ]
    return Listing(
        [item for zone in zones for item in zone.items], [name for zone in zones for name in zone.unreachable]
    )


def guest_attributes(cloud: Cloud, node: str, path: str, workers: list[int]) -> dict[int, dict[str, str]]:
    """The attributes of each of an existing node's workers, by "namespace/key"."""
    body = {"queryPath": path, "workerIds": [str(worker) for worker in workers]}
    answer = unless_missing(lambda: cloud.json("tpu", "POST", f"v2/{node}:getGuestAttributes", body))
    entries: list[Json] = (answer or {}).get("guestAttributes") or [{}]
    if len(entries) != len(workers) and len(workers) > 1:
        # Only its position ties an entry to a worker, so a short answer cannot be read.
        return {worker: guest_attributes(cloud, node, path, [worker])[worker] for worker in workers}
    return {
        worker: {
            f"{item.get('namespace', '')}/{item.get('key', '')}": item.get("value", "")
            for item in entry.get("queryValue", {}).get("items", [])
        }
        for worker, entry in zip(workers, entries, strict=False)
    }
