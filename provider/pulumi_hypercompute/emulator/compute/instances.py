"""The VMs of a managed instance group: requested, placed in a zone, booted and deleted.

A group keeps the VMs that have no zone yet under `pending`, and the names of the others under `vms`.
"""

import copy
import itertools
import re
import secrets
from collections import Counter
from collections.abc import Iterator

from .. import capacity, errors, hardware
from ..calls import Call, route
from ..clock import pacific, utc
from ..errors import Json
from ..messages import dig, guest_entries
from ..references import last, link, unlink
from ..world import KINDS, Kind, Record, World, action, region_of
from .reads import identity

# The shares of a create that have passed when the VMs are placed, staging and running.
PLACED, _STAGING, _RUNNING = 0.2, 0.5, 0.8
WAITING_CODES = ("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "QUOTA_EXCEEDED")
_LETTERS = "0123456789bcdfghjklmnpqrstvwxz"
_MOST_ERRORS = 500
_INHERITED = "labels metadata scheduling serviceAccounts tags canIpForward reservationAffinity"


def vms_of(world: World, group: Record) -> list[Record]:
    return [world.records[name] for name in group.notes["vms"]]


def staying_vms(world: World, group: Record) -> list[Record]:
    return [vm for vm in vms_of(world, group) if vm.notes["action"] != "DELETING"]


def is_bulk(group: Json) -> bool:
    return bool(dig(group, "targetSizePolicy.mode") == "BULK")


def zones_of(group: Record) -> list[str]:
    listed = dig(group.body, "distributionPolicy.zones")
    return [last(each["zone"]) for each in listed] if listed else [group.location]


def pending_link(group: Record, name: str) -> str:
    """The link of a VM that has no zone yet."""
    return link(f"projects/{group.project}/zones/{zones_of(group)[0]}/instances/{name}")


def _vm_names(base: str) -> Iterator[str]:
    """`vm-###[5]` counts up from vm-005. Any other base name gets four random characters."""
    if numbered := re.fullmatch(r"(.*-)(#+)(?:\[([0-9]+)\])?", base):
        prefix, width, first = numbered[1], len(numbered[2]), int(numbered[3] or 1)
        return (f"{prefix}{number:0{width}}" for number in itertools.count(first))
    return (f"{base}-{''.join(secrets.choice(_LETTERS) for _ in range(4))}" for _ in itertools.count())


def want(world: World, group: Record, names: list[str], request: str | None = None) -> None:
    """Adds pending VMs to a group. An empty or taken name is replaced by a generated one."""
    taken = {*map(last, group.notes["vms"]), *(each["name"] for each in group.notes["pending"])}
    fresh = _vm_names(group.body["baseInstanceName"])
    for name in names:
        while not name or name in taken:
            name = next(fresh)
        taken.add(name)
        group.notes["pending"].append({"name": name, "request": request})
    world.after(world.scenario.durations.group_create * PLACED, place_vms, group)


def fit_to_size(world: World, group: Record) -> None:
    """Adds or deletes VMs until the group has its target size."""
    staying = staying_vms(world, group)
    pending, size = group.notes["pending"], group.body["targetSize"]
    if (missing := size - len(staying) - len(pending)) > 0:
        want(world, group, [""] * missing)
    del pending[max(size - len(staying), 0) :]
    for vm in staying[size:]:
        delete_vm(world, vm)


def delete_vm(world: World, vm: Record) -> None:
    world.interrupt(vm)
    vm.notes |= {"action": "DELETING", "status": "STOPPING"}
    world.after(world.scenario.durations.group_delete, vm_gone, vm)


@action("place_vms")
def place_vms(world: World, group: Record) -> None:
    pending, bulk = group.notes["pending"], is_bulk(group.body)
    batches = itertools.groupby(pending, lambda each: "all" if bulk else each["request"] or each["name"])
    placed = Counter(name.split("/")[3] for name in group.notes["vms"])
    for batch in [list(each) for _, each in batches]:
        error = _configuration_error(world, group) or _place(world, group, batch, placed)
        request = world.by_id.get(batch[0]["request"] or "")
        if error:
            _note_error(world, group, batch, error)
        if request and error and error["code"] not in WAITING_CODES:
            end_request(world, request, "FAILED")
            request.body["status"] = {"error": {"errors": [error]}}
        elif request:
            request.body["status"] = {"lastAttempt": {"error": {"errors": [error]}}} if error else {}
    group.notes["pending"] = [each for each in group.notes["pending"] if "placed" not in each]
    if group.notes["pending"]:
        world.wait(place_vms, group)


def end_request(world: World, request: Record, state: str) -> None:
    """Cancels or fails a resize request, and takes its VMs off the target size."""
    group = world.by_id[request.notes["group"]]
    if request.body["state"] == "ACCEPTED":
        group.body["targetSize"] -= request.notes["count"]
    request.body |= {"state": state, "status": {}}
    group.notes["pending"] = [each for each in group.notes["pending"] if each["request"] != request.id]
    for vm in vms_of(world, group):
        if vm.notes["request"] == request.id:
            delete_vm(world, vm)


def _note_error(world: World, group: Record, batch: list[Json], error: Json) -> None:
    for each in batch:
        if each.get("error") != error:
            each |= {"error": error, "checked": world.now}
            message = f"Instance '{each['name']}' creation failed: {error['message']}"
            entry = {"error": {"code": error["code"], "message": message}, "timestamp": pacific(world.now)}
            details = {"action": "CREATING", "instance": pending_link(group, each["name"])}
            group.notes["errors"].append({**entry, "instanceActionDetails": details})
    del group.notes["errors"][:-_MOST_ERRORS]


def _configuration_error(world: World, group: Record) -> Json | None:
    for each in world.scenario.vm_errors:
        if re.search(each.group, group.name):
            return {"code": each.code, "message": each.message}
    generation = hardware.tpu_generation(group.notes["properties"]["machineType"])
    topology = group.notes["workload"].get("acceleratorTopology")
    if generation and topology and not hardware.shape_of_topology(generation, topology):
        message = f"Unsupported TPU configuration: topology {topology}."
        return {"code": "CONDITION_NOT_MET", "message": message}
    return None


def _place(world: World, group: Record, batch: list[Json], placed: Counter[str]) -> Json | None:
    """Places a whole batch in one zone, or returns the error. A transient error is preferred."""
    properties = group.notes["properties"]
    chips = hardware.chips_of_machine(properties["machineType"])
    zones = sorted(zones_of(group), key=lambda zone: placed[zone])
    if placed and dig(group.body, "distributionPolicy.targetShape") == "ANY_SINGLE_ZONE":
        zones = list(placed)[:1]
    named = dig(properties, "reservationAffinity.values", [None])[0]
    reservation = named and named.rpartition("reservations/")[2].partition("/")[0]
    refusals = []
    for zone in zones:
        pool, shortage = capacity.pool_for(world, capacity.Need(zone, chips * len(batch), reservation))
        if not capacity.is_offered(world, zone, properties["machineType"]):
            shortage = "stockout"
        if capacity.over_quota(world, zone, chips * len(batch)):
            shortage = "quota"
        if not shortage:
            for each in batch:
                world.add_usage(_boot(world, group, zone, each), {pool: chips, f"quota/{zone}": chips})
            placed[zone] += len(batch)
            return None
        refusals.append(_shortage_error(world, shortage, zone, properties))
    return next((each for each in refusals if each["code"] in WAITING_CODES), refusals[0])


def _shortage_error(world: World, shortage: str, zone: str, properties: Json) -> Json:
    if shortage == "stockout":
        why = "Currently there are not enough resources available to fulfill the request."
        return {"code": WAITING_CODES[0], "message": f"Waiting for resources. {why}"}
    if shortage == "quota":
        tpu, limit = hardware.tpu_generation(properties["machineType"]), world.zone(zone).quota
        metric = "TPUS_PER_TPU_FAMILY" if tpu else "GPUS_PER_GPU_FAMILY"
        message = f"Quota '{metric}' exceeded. Limit: {limit} in region {region_of(zone)}."
        info = {"metricName": f"compute.googleapis.com/{metric.lower()}", "limit": limit}
        return {"code": WAITING_CODES[1], "message": message, "errorDetails": [{"quotaInfo": info}]}
    reservation = properties["reservationAffinity"]["values"][0]
    why = "exist" if shortage == "no-reservation" else "have available resources for the request"
    return {"code": "CONDITION_NOT_MET", "message": f"Specified reservation '{reservation}' does not {why}."}


def _boot(world: World, group: Record, zone: str, wanted: Json) -> Record:
    wanted["placed"] = True
    name = f"projects/{group.project}/zones/{zone}/instances/{wanted['name']}"
    while name in world.records:
        name += secrets.choice(_LETTERS)
    vm = world.add("instance", name, {}, group=group.id, request=wanted["request"])
    group.notes["vms"].append(name)
    start(world, group, vm, "CREATING")
    return vm


def start(world: World, group: Record, vm: Record, doing: str) -> None:
    """Boots a VM from its group's current template."""
    world.interrupt(vm)
    properties = group.notes["properties"]
    interfaces = copy.deepcopy(properties["networkInterfaces"])
    for nic in interfaces:
        nic["networkIP"] = world.new_address()
        for access in nic.get("accessConfigs", []):
            access["natIP"] = world.new_address()
    machine_type = f"projects/{vm.project}/zones/{vm.location}/machineTypes/{properties['machineType']}"
    vm.body = {key: properties[key] for key in _INHERITED.split() if key in properties}
    vm.body |= {"networkInterfaces": interfaces, "machineType": link(machine_type)}
    template = group.body["versions"][0]["instanceTemplate"]
    vm.notes |= {"status": "PROVISIONING", "action": doing, "template": template, "wired": False, "guest": {}}
    whole = world.scenario.durations.group_create
    running = _RUNNING if topology_is_shown(world, group) else 1
    world.after(whole * (_STAGING - PLACED), vm_noted, vm, "STAGING")
    world.after(whole * (running - PLACED), vm_running, vm)
    world.after(whole * (1 - PLACED), vm_noted, vm, None, True)


def is_slice(group: Record) -> bool:
    tpu = hardware.tpu_generation(group.notes["properties"]["machineType"])
    return bool(tpu and "acceleratorTopology" in group.notes["workload"])


def topology_is_shown(world: World, group: Record) -> bool:
    if "acceleratorTopology" not in group.notes["workload"]:
        return False
    return is_slice(group) or world.scenario.gpu_topology_status or "topology" in group.notes


@action("vm_noted", "status", "wired")
def vm_noted(world: World, vm: Record, status: str | None, connected: bool | None) -> None:
    vm.notes |= {"status": status} if status else {"wired": connected}


@action("vm_running")
def vm_running(world: World, vm: Record) -> None:
    vm.notes |= {"status": "RUNNING", "action": "NONE"}
    vm.body["lastStartTimestamp"] = pacific(world.now)
    limit = dig(vm.body, "scheduling.maxRunDuration.seconds")
    if request := world.by_id.get(vm.notes["request"] or ""):
        request.body["state"] = "SUCCEEDED"
        limit = dig(request.body, "requestedRunDuration.seconds", limit)
    if limit and 0 < int(limit) < 2**31:
        vm.notes["ends"] = utc(world.now + int(limit))
        world.after(int(limit), vm_run_ends, vm)


@action("vm_run_ends")
def vm_run_ends(world: World, vm: Record) -> None:
    if dig(vm.body, "scheduling.instanceTerminationAction") == "STOP":
        terminate(world, vm)
    else:
        world.by_id[vm.notes["group"]].body["targetSize"] -= 1
        vm_gone(world, vm)


@action("vm_gone")
def vm_gone(world: World, vm: Record) -> None:
    vm.notes["action"] = "DELETING"
    world.drop(vm)


def terminate(world: World, vm: Record) -> None:
    world.interrupt(vm)
    vm.notes |= {"status": "TERMINATED", "action": "NONE"}
    capacity.give_back(world, vm)


def repairs(group: Record) -> bool:
    return bool(dig(group.body, "instanceLifecyclePolicy.defaultActionOnFailure") == "REPAIR")


def _left_group(world: World, vm: Record) -> None:
    if group := world.by_id.get(vm.notes["group"]):
        group.notes["vms"].remove(vm.name)
        if vm.notes["action"] != "DELETING" and repairs(group):
            fit_to_size(world, group)


@route("compute", "zone", "GET instances/*/getGuestAttributes")
def get_guest_attributes(call: Call) -> Json:
    vm = call.find()
    values, key = vm.notes["guest"].get("0", {}), call.query.get("variableKey")
    shown = {"kind": "compute#guestAttributes", "selfLink": link(f"{vm.name}/guestAttributes/{key or ''}")}
    if key in values:
        return shown | {"variableKey": key, "variableValue": values[key]}
    path = call.query.get("queryPath", "")
    if key or not (items := guest_entries(values, path)):
        raise errors.ApiError(404, f"The resource '{key or path}' of type 'Guest Attribute' was not found.")
    return shown | {"queryPath": path, "queryValue": {"items": items}}


def _show(world: World, vm: Record) -> Json:
    made_by = [
        {"key": "instance-template", "value": unlink(vm.notes["template"])},
        {"key": "created-by", "value": world.by_id[vm.notes["group"]].name},
    ]
    metadata = vm.body.get("metadata", {}) | {"items": [*dig(vm.body, "metadata.items", []), *made_by]}
    return vm.body | identity(vm, "instance") | {"status": vm.notes["status"], "metadata": metadata}


KINDS["instance"] = Kind("compute", show=_show, on_drop=_left_group)
