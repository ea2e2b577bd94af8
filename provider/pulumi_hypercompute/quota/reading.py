"""Reads quota limits from the Cloud Quotas API, counts their use, and asks whether a type is offered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..catalog import machines
from ..core.gcp.api_errors import Json
from ..core.gcp.reading import unless_missing
from ..core.schema.references import is_zone, last, region_of
from ..errors import HypercomputeError
from ..tpu.queued_resource.convert import node_copy, queued_resource_fields
from ..tpu.shared.convert import node_fields
from .ids import GLOBAL, Quota, quota_of

if TYPE_CHECKING:
    from ..core.gcp.connection import Cloud

_PREEMPTIBLE_MODELS = ("SPOT", "FLEX_START")
_WITHOUT_ACCELERATORS = ("STOPPED", "SUSPENDED", "TERMINATED")


def quota_info(cloud: Cloud, project: str, quota: Quota, quota_id: str) -> Json | None:
    """None if the service has no quota of that id."""
    settings = cloud.connection.settings
    if settings.has_custom_endpoint(quota.api) and not settings.has_custom_endpoint("cloudquotas"):
        raise HypercomputeError(
            "The stack has a custom endpoint, and none for Cloud Quotas.",
            "Set gcp:cloudQuotasCustomEndpoint.",
        )
    path = f"v1/projects/{project}/locations/global/services/{quota.service}/quotaInfos/{quota_id}"
    return unless_missing(lambda: cloud.json("cloudquotas", "GET", path))


def limit_in(info: Json, quota: Quota, place: str) -> int | None:
    """The limit that a QuotaInfo gives a zone, a region or the project. None if it sets none there."""
    ours = dict(quota.dimensions) | {"region": region_of(place), "zone": place}
    for entry in info.get("dimensionsInfos", []):  # The most specific comes first.
        matches = all(
            ours.get(name, "").lower() == value.lower() for name, value in entry.get("dimensions", {}).items()
        )
        locations = entry.get("applicableLocations", [])
        if matches and (place in locations or GLOBAL in locations or not locations):
            limit = int(entry.get("details", {}).get("value", 0))
            return None if limit < 0 else limit
    return None


def used_in(cloud: Cloud, project: str, api: str, zone: str) -> Counter[Quota]:
    """What the project draws on each quota in one zone. Google reports no timely figure, so it is counted."""
    used = Counter[Quota]()
    for type_name, capacity, chips in (_tpus if api == "tpu" else _vms)(cloud, project, zone):
        if quota := quota_of(api, type_name, capacity):
            used[quota] += chips * quota.per_chip
    return used


def _tpus(cloud: Cloud, project: str, zone: str) -> Iterator[tuple[str, str, int]]:
    """A queued resource holds quota in every state, until it is deleted."""
    parent = f"projects/{project}/locations/{zone}"
    for node in cloud.items("tpu", f"v2/{parent}/nodes", "nodes"):
        if not node.get("queuedResource"):
            fields = node_fields(node)
            yield fields["accelerator_type"] or "", fields["capacity"], fields["chips"] or 0
    # v2 shows flex-start as on-demand.
    for queued in cloud.items("tpu", f"v2alpha1/{parent}/queuedResources", "queuedResources"):
        fields, own = node_fields(node_copy(queued)), queued_resource_fields(queued)
        yield fields["accelerator_type"] or "", own["capacity"], (fields["chips"] or 0) * own["node_count"]


def _vms(cloud: Cloud, project: str, zone: str) -> Iterator[tuple[str, str, int]]:
    for vm in cloud.items("compute", f"compute/v1/projects/{project}/zones/{zone}/instances", "items"):
        if vm.get("status") not in _WITHOUT_ACCELERATORS:
            machine_type, scheduling = last(vm.get("machineType", "")), vm.get("scheduling", {})
            spot = scheduling.get("preemptible") or scheduling.get("provisioningModel") in _PREEMPTIBLE_MODELS
            yield machine_type, "spot" if spot else "on-demand", machines.chips(machine_type)


def is_offered(cloud: Cloud, project: str, api: str, location: str, type_name: str) -> bool:
    """Whether a zone lists a type. A region is taken to."""
    if not is_zone(location):
        return True
    if api == "tpu":
        path = f"v2/projects/{project}/locations/{location}/acceleratorTypes/{type_name}"
    else:
        path = f"compute/v1/projects/{project}/zones/{location}/machineTypes/{type_name}"
    return unless_missing(lambda: cloud.json(api, "GET", path)) is not None
