"""What is looked up and never made: locations, accelerator types, runtimes, images, the service agent."""

import zlib

from . import capacity, errors, hardware
from .calls import Call, route, unreachable_zones, zone_is_open
from .errors import Json
from .references import link
from .scenario import ZONE
from .world import World, project_number, region_of

_USUAL_ZONES = {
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
_RUNTIMES = ["tpu-ubuntu2204-base", "v2-alpha-tpuv5", "v2-alpha-tpuv5-lite", "v2-alpha-tpuv6e"]


def known_zones(world: World) -> list[str]:
    """Every well-formed zone can be used; these are the ones that lists name."""
    zones = {f"{region}-{letter}" for region, letters in _USUAL_ZONES.items() for letter in letters}
    zones |= {
        *world.scenario.zones,
        *(name.split("/")[3] for name in world.collections if name.count("/") > 3),
    }
    return sorted(zone for zone in zones if ZONE.fullmatch(zone) and zone_is_open(world, zone))


def known_regions(world: World) -> list[str]:
    clusters = {cluster.location for cluster in world.by_kind["cluster"].values()}
    return sorted(clusters | set(map(region_of, known_zones(world))))


def zones_in(world: World, region: str) -> list[str]:
    zones = {f"{region}-{letter}" for letter in _USUAL_ZONES.get(region, "abc")}
    zones |= {zone for zone in world.scenario.zones if region_of(zone) == region}
    return sorted(zone for zone in zones if zone_is_open(world, zone))


def _location(call: Call, name: str) -> Json:
    return {"name": f"projects/{call.project}/locations/{name}", "locationId": name}


@route("tpu", "project", "GET")
@route("cluster", "project", "GET")
def list_locations(call: Call) -> Json:
    names = known_zones(call.world) if call.api == "tpu" else known_regions(call.world)
    return call.page("locations", names, str, lambda name: _location(call, name))


@route("tpu", "zone", "GET")
@route("cluster", "region", "GET")
def get_location(call: Call) -> Json:
    return _location(call, call.location)


@route("tpu", "zone", "POST :generateServiceIdentity")
def generate_service_identity(call: Call) -> Json:
    return {
        "identity": {"email": f"service-{project_number(call.project)}@gcp-sa-tpu.iam.gserviceaccount.com"}
    }


def _types(world: World, zone: str) -> list[str]:
    return [
        name
        for generation, about in hardware.GENERATIONS.items()
        if about.enum
        for name in hardware.shapes(generation)
        if capacity.is_offered(world, zone, name, generation)
    ]


def _entry(call: Call, zone: str, name: str) -> Json:
    full = f"projects/{call.project}/locations/{zone}/{call.segments[0]}/{name}"
    if call.segments[0] == "runtimeVersions":
        return {"name": full, "version": name}
    configs = [shape.config for shape in hardware.shapes(name.partition("-")[0])[name]]
    return call.write("AcceleratorType", {"name": full, "type": name, "acceleratorConfigs": configs})


def _offered(call: Call, zone: str) -> list[str]:
    return _RUNTIMES if call.segments[0] == "runtimeVersions" else _types(call.world, zone)


@route("tpu", "zone", "GET acceleratorTypes", "GET runtimeVersions")
def list_offered(call: Call) -> Json:
    down = unreachable_zones(call.world) if call.location == "-" else []
    zones = known_zones(call.world) if call.location == "-" else [call.location]
    entries = [(zone, name) for zone in zones if zone not in down for name in _offered(call, zone)]
    answer = call.page(call.segments[0], entries, "/".join, lambda entry: _entry(call, *entry))
    return answer | ({"unreachable": [_location(call, zone)["name"] for zone in down]} if down else {})


@route("tpu", "zone", "GET acceleratorTypes/*", "GET runtimeVersions/*")
def get_offered(call: Call) -> Json:
    if call.segments[1] not in _offered(call, call.location):
        raise errors.not_found("tpu", "/".join([call.parent, *call.segments]))
    return _entry(call, call.location, call.segments[1])


def _described(kind: str, name: str, **fields: object) -> Json:
    about = {"kind": f"compute#{kind}", "id": str(zlib.crc32(name.encode())), "selfLink": link(name)}
    return about | {"name": name.rpartition("/")[2]} | fields


def _zone(call: Call, zone: str) -> Json:
    project = f"projects/{call.project}"
    region = link(f"{project}/regions/{region_of(zone)}")
    return _described("zone", f"{project}/zones/{zone}", status="UP", region=region)


def _region(call: Call, region: str) -> Json:
    zones = [link(f"projects/{call.project}/zones/{zone}") for zone in zones_in(call.world, region)]
    return _described("region", f"projects/{call.project}/regions/{region}", status="UP", zones=zones)


@route("compute", "zone region", "GET")
def get_place(call: Call) -> Json:
    return (_zone if call.scope == "zone" else _region)(call, call.location)


@route("compute", "project", "GET zones", "GET regions")
def list_places(call: Call) -> Json:
    names, show = (known_zones, _zone) if call.segments[0] == "zones" else (known_regions, _region)
    page = call.page("items", names(call.world), str, lambda name: show(call, name))
    return {"kind": f"compute#{call.segments[0].removesuffix('s')}List"} | page


@route("compute", "project", "GET")
def get_project(call: Call) -> Json:
    account = f"{project_number(call.project)}-compute@developer.gserviceaccount.com"
    return _described("project", call.parent, defaultServiceAccount=account)


@route("compute", "global", "GET images/*", "GET images/family/*")
def get_image(call: Call) -> Json:
    name = call.segments[-1]
    if len(call.segments) == 2:
        return _described("image", f"{call.parent}/images/{name}", status="READY", diskSizeGb="10")
    return _described(
        "image", f"{call.parent}/images/{name}-v1", status="READY", diskSizeGb="10", family=name
    )


@route("compute", "global", "GET networks/*")
@route("compute", "region", "GET subnetworks/*")
def get_network(call: Call) -> Json:
    return _described(call.segments[0].removesuffix("s"), "/".join([call.parent, *call.segments]))
