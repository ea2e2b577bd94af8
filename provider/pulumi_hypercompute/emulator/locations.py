"""The zones and regions that exist, and the `locations` calls of the TPU and cluster APIs."""

from .calls import Call, route, zone_is_usable
from .errors import Json
from .store import Store, region_of

_DEFAULT_ZONES = {
    "asia-northeast1": "abc",
    "europe-west4": "abc",
    "us-central1": "abcf",
    "us-central2": "b",
    "us-east1": "bcd",
    "us-east5": "abc",
    "us-south1": "abc",
    "us-west1": "abc",
    "us-west4": "abc",
}


def known_zones(store: Store) -> list[str]:
    """Returns the zones that lists name. Any other well-formed zone can be used too."""
    zones = {f"{region}-{letter}" for region, letters in _DEFAULT_ZONES.items() for letter in letters}
    zones |= {name.split("/")[3] for name in store.collections if name.count("/") > 3}
    return sorted(zone for zone in zones | set(store.scenario.zones) if zone_is_usable(store, zone))


def known_regions(store: Store) -> list[str]:
    clusters = {cluster.location for cluster in store.by_kind["cluster"].values()}
    return sorted(clusters | set(map(region_of, known_zones(store))))


def zones_in(store: Store, region: str) -> list[str]:
    zones = {f"{region}-{letter}" for letter in _DEFAULT_ZONES.get(region, "abc")}
    zones |= {zone for zone in store.scenario.zones if region_of(zone) == region}
    return sorted(zone for zone in zones if zone_is_usable(store, zone))


def _location(call: Call, name: str) -> Json:
    return {"name": f"projects/{call.project}/locations/{name}", "locationId": name}


@route("tpu", "project", "GET")
@route("cluster", "project", "GET")
def list_locations(call: Call) -> Json:
    names = known_zones(call.store) if call.api == "tpu" else known_regions(call.store)
    return call.page("locations", names, str, lambda name: _location(call, name))


@route("tpu", "zone", "GET")
@route("cluster", "region", "GET")
def get_location(call: Call) -> Json:
    return _location(call, call.location)
