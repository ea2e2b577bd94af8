"""Managed instance groups, and their resize requests."""

from .. import errors, hardware, operations, references
from ..calls import Call, route
from ..errors import ApiError, Json, invalid_field
from ..messages import dig, merge_patch
from ..references import link
from ..world import KINDS, Kind, Record, World, action
from . import validation as compute_rules
from . import vms as compute_vms
from .reads import envelope, identity, instance_group
from .templates import fingerprint
from .validation import Settings
from .vms import PLACED, is_bulk, is_slice, vms_of

_GROUP = "instanceGroupManagers/*"
_FIXED = ("name", "baseInstanceName", "distributionPolicy.zones", "targetSizePolicy.mode")


def _verb(call: Call, method: str) -> str:
    return f"compute.{'regionI' if call.scope == 'region' else 'i'}nstanceGroupManagers.{method}"


def apply(world: World, group: Record, settings: Settings) -> None:
    resized = group.body.get("targetSize") != settings.body["targetSize"]
    group.body = settings.body
    group.notes |= {"properties": settings.properties, "workload": settings.workload}
    if resized:
        group.notes.pop("topology", None)
        compute_vms.fit_to_size(world, group)
    if group.body["updatePolicy"]["type"] == "PROACTIVE":
        _roll(world, group, vms_of(world, group))
    if group.id in world.waiting:
        world.wake()


def _roll(world: World, group: Record, vms: list[Record]) -> None:
    for vm in vms:
        if vm.notes["template"] != group.body["instanceTemplate"] and vm.notes["action"] != "DELETING":
            compute_vms.start(world, group, vm, "RECREATING")


def _operate(call: Call, group: Record, method: str, seconds: float, **notes: object) -> Json:
    call.world.after(seconds, operations.finish, group)
    return operations.begin(call, group, _verb(call, method), **notes)


@route("compute", "zone region", "POST instanceGroupManagers")
def insert_group(call: Call) -> Json:
    world, sent = call.world, call.read("InstanceGroupManager")
    call.count_create()
    name = call.free_name(references.check_name("resource.name", sent.get("name", "")))
    settings = compute_rules.settle_group(world, name, sent)
    compute_rules.check_size(settings, sent.get("targetSize"))
    group = world.add("group", name, {}, vms=[], pending=[], errors=[])
    apply(world, group, settings)
    return _operate(call, group, "insert", world.scenario.durations.group_create * PLACED)


def _check_resize(world: World, group: Record, settings: Settings) -> None:
    old, new = group.body["targetSize"], settings.body.get("targetSize")
    compute_rules.check_size(settings, new)
    if any(each.body["state"] == "ACCEPTED" for each in world.children(f"{group.name}/resizeRequests")):
        raise invalid_field(
            "size", new, "The group cannot be resized while it has an accepted resize request."
        )
    if is_bulk(group.body) and old and new and (new > old or group.notes["pending"]):
        why = "A group in BULK mode grows only from 0, and shrinks only to 0 while it is being filled."
        raise invalid_field("size", new, why)


def _fixed_value(body: Json, path: str) -> object:
    value = dig(body, path, "INDIVIDUAL")
    return sorted(each["zone"] for each in value) if isinstance(value, list) else value


def _check_change(world: World, group: Record, settings: Settings) -> None:
    old, new, scenario = group.body, settings.body, world.scenario
    changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
    for path in _FIXED:
        if _fixed_value(old, path) != _fixed_value(new, path):
            raise invalid_field(f"resource.{path}", dig(new, path), "The field cannot be changed.")
    if "resourcePolicies" in changed and (is_slice(group) or old["targetSize"] or group.notes["vms"]):
        why = "The workload policy can be changed only in an empty group that is not a TPU slice."
        raise invalid_field("resource.resourcePolicies", dig(new, "resourcePolicies.workloadPolicy", ""), why)
    networks = [
        each["networkInterfaces"][0].get("network")
        for each in (group.notes["properties"], settings.properties)
    ]
    if all(networks) and networks[0] != networks[1]:
        why = "The network of the new template must be the one that the group already uses."
        raise invalid_field("resource.instanceTemplate", new["instanceTemplate"], why)
    templated = changed & {"instanceTemplate", "versions"}
    refused = set() if scenario.slice_accepts_template else templated
    refused = refused | (set() if scenario.slice_accepts_patch else changed - templated - {"targetSize"})
    if refused and is_slice(group):
        why = "Updating a managed instance group with a TPU accelerator topology is not supported."
        raise invalid_field(f"resource.{min(refused)}", new.get(min(refused), ""), why)
    if "targetSize" in changed:
        _check_resize(world, group, settings)


def patched(body: Json, patch: Json) -> Json:
    """`versions` outranks `instanceTemplate`, unless only the latter is given."""
    merged: Json = merge_patch(body, patch)
    if patch.get("instanceTemplate") and not patch.get("versions"):
        merged.pop("versions", None)
    return merged


def _change(call: Call, patch: Json, method: str, **notes: object) -> Json:
    world, group = call.world, call.find_idle()
    if patch.get("fingerprint") and patch["fingerprint"].translate({43: "-", 47: "_"}) != fingerprint(
        group.body
    ):
        raise ApiError(412, "Invalid fingerprint.")
    settings = compute_rules.settle_group(world, group.name, patched(group.body, patch))
    _check_change(world, group, settings)
    durations, growth = world.scenario.durations, settings.body["targetSize"] - group.body["targetSize"]
    seconds = (durations.group_create if growth > 0 else durations.group_delete) * PLACED
    apply(world, group, settings)
    return _operate(call, group, method, seconds if growth else durations.group_update, **notes)


@route("compute", "zone region", f"PATCH {_GROUP}")
def patch_group(call: Call) -> Json:
    return _change(call, call.read("InstanceGroupManager", patching=True), "patch")


@route("compute", "zone region", f"POST {_GROUP}/resize")
def resize_group(call: Call) -> Json:
    return _change(call, {"targetSize": call.number("size")}, "resize")


@route("compute", "zone region", f"POST {_GROUP}/setInstanceTemplate")
def set_template(call: Call) -> Json:
    template = call.read("InstanceGroupManagersSetInstanceTemplateRequest").get("instanceTemplate", "")
    patch = {"versions": [{"instanceTemplate": template}], "updatePolicy": {"type": "OPPORTUNISTIC"}}
    if call.find().body["updatePolicy"]["type"] == "OPPORTUNISTIC":
        return _change(call, patch, "setInstanceTemplate")
    warning = {"code": "FIELD_VALUE_OVERRIDEN", "message": "Update policy type was set to OPPORTUNISTIC."}
    return _change(call, patch, "setInstanceTemplate", warnings=[warning])


def _chosen(call: Call, group: Record, sent: Json) -> list[Record]:
    vms = {vm.short_name: vm for vm in compute_vms.staying_vms(call.world, group)}
    names = (
        vms if sent.get("allInstances") else dict.fromkeys(map(references.last, sent.get("instances", [])))
    )
    for name in names:
        if name not in vms:
            raise invalid_field("resource.instances", name, "The instance is not a member of the group.")
    return [vms[name] for name in names]


@route("compute", "zone region", f"POST {_GROUP}/applyUpdatesToInstances", f"POST {_GROUP}/recreateInstances")
def renew_instances(call: Call) -> Json:
    group, method = call.find_idle(), call.segments[2]
    vms = _chosen(call, group, call.read("InstanceGroupManagersApplyUpdatesRequest"))
    if method == "recreateInstances":
        for vm in vms:
            compute_vms.start(call.world, group, vm, "RECREATING")
    _roll(call.world, group, vms)
    return _operate(call, group, method, call.world.scenario.durations.group_create * PLACED)


@route("compute", "zone region", f"POST {_GROUP}/deleteInstances")
def delete_instances(call: Call) -> Json:
    group = call.find_idle()
    if is_slice(group):
        raise ApiError(400, "Deleting instances is not supported in a group with a TPU accelerator topology.")
    for vm in _chosen(call, group, call.read("InstanceGroupManagersDeleteInstancesRequest")):
        compute_vms.delete_vm(call.world, vm)
        group.body["targetSize"] -= 1
    return _operate(call, group, "deleteInstances", call.world.scenario.durations.group_delete * PLACED)


@route("compute", "zone region", f"DELETE {_GROUP}")
def delete_group(call: Call) -> Json:
    world, group = call.world, call.find_idle()
    answer, going = operations.begin_delete(call, group, _verb(call, "delete"))
    if going:
        world.interrupt(group)
        group.notes["deleting"], group.body["targetSize"] = True, 0
        group.notes.pop("topology", None)
        compute_vms.fit_to_size(world, group)
        world.after(world.scenario.durations.group_delete, operations.finish_by_dropping, group)
    return answer


def _manager_of(call: Call) -> Record:
    if group := call.world.records.get(f"{call.parent}/instanceGroupManagers/{call.segments[1]}"):
        return group
    raise errors.not_found("compute", f"{call.parent}/instanceGroups/{call.segments[1]}")


@route("compute", "zone region", "GET instanceGroups/*")
def get_instance_group(call: Call) -> Json:
    return instance_group(_manager_of(call))


@route("compute", "zone region", "POST instanceGroups/*/setNamedPorts")
def set_named_ports(call: Call) -> Json:
    ports, group = call.read("InstanceGroupsSetNamedPortsRequest").get("namedPorts"), _manager_of(call)
    if group.operation:
        raise errors.busy("compute", group.name)
    group.body = merge_patch(group.body, {"namedPorts": ports})
    return _operate(call, group, "setNamedPorts", call.world.scenario.durations.group_update)


def _check_takes_requests(group: Record) -> None:
    if hardware.tpu_generation(group.notes["properties"]["machineType"]):
        raise ApiError(400, "Creating resize requests for managed instance group with TPU is not allowed")
    obstacles = {
        "an accelerator topology": "acceleratorTopology" in group.notes["workload"],
        "BULK mode": is_bulk(group.body),
        "repairs turned on": compute_vms.repairs(group),
        "a target shape other than ANY_SINGLE_ZONE": dig(group.body, "distributionPolicy.targetShape")
        not in (None, "ANY_SINGLE_ZONE"),
    }
    for obstacle, present in obstacles.items():
        if present:
            raise ApiError(
                400, f"Resize requests are not supported in a managed instance group with {obstacle}."
            )


@route("compute", "zone region", f"POST {_GROUP}/resizeRequests")
def insert_request(call: Call) -> Json:
    world, sent, group = call.world, call.read("InstanceGroupManagerResizeRequest"), call.find_idle()
    call.count_create()
    call.segments[1] = group.short_name
    name = call.free_name(references.check_name("resource.name", sent.get("name", "")))
    _check_takes_requests(group)
    names = [
        references.check_name("resource.instances", each.get("name", ""))
        for each in sent.get("instances", [])
    ]
    count = len(names) or sent.get("resizeBy", 0)
    if (names and sent.get("resizeBy")) or not 1 <= count <= 1000 - group.body["targetSize"]:
        why = "Give either resizeBy or instances, for at least 1 VM and at most 1000 in the group."
        raise invalid_field("resource.resizeBy", sent.get("resizeBy", ""), why)
    if not 600 <= (seconds := int(dig(sent, "requestedRunDuration.seconds", 600))) <= 604800:
        raise invalid_field("resource.requestedRunDuration", seconds, "Must be from 600 to 604800 seconds.")
    body = sent | {"state": "CREATING", "status": {}}
    request = world.add("resize-request", name, body, group=group.id, count=count)
    world.after(0, accept_request, request, names or [""] * count)
    world.after(world.scenario.durations.group_create * PLACED, operations.finish, request)
    # gcloud adds the request's name to this operation's targetLink, so Google must give the group's.
    verb = "compute.instanceGroupManagerResizeRequests.insert"
    return operations.begin(call, request, verb, links_to=group.name)


@action("accept_request", "names")
def accept_request(world: World, request: Record, names: list[str]) -> None:
    group = world.by_id[request.notes["group"]]
    request.body["state"] = "ACCEPTED"
    group.body["targetSize"] += len(names)
    compute_vms.want(world, group, names, request.id)


@route("compute", "zone region", f"GET {_GROUP}/resizeRequests/*")
def get_request(call: Call) -> Json:
    return call.show(call.find(4))


@route("compute", "zone region", f"GET {_GROUP}/resizeRequests")
def list_requests(call: Call) -> Json:
    call.check_may_list("instanceGroupManagers")
    found = call.world.children(f"{call.find().name}/resizeRequests")
    page = call.page("items", found, lambda each: each.name, call.show)
    return envelope(call, "instanceGroupManagerResizeRequestList", page)


@route("compute", "zone region", f"POST {_GROUP}/resizeRequests/*/cancel")
def cancel_request(call: Call) -> Json:
    request = call.find_idle(4)
    if request.body["state"] != "ACCEPTED":
        raise ApiError(400, f"A resize request in state {request.body['state']} cannot be cancelled.")
    compute_vms.end_request(call.world, request, "CANCELLED")
    call.world.after(call.world.scenario.durations.group_update, operations.finish, request)
    return operations.begin(call, request, "compute.instanceGroupManagerResizeRequests.cancel")


@route("compute", "zone region", f"DELETE {_GROUP}/resizeRequests/*")
def delete_request(call: Call) -> Json:
    request = call.find_idle(4)
    if request.body["state"] == "ACCEPTED":
        raise ApiError(400, "A resize request in state ACCEPTED cannot be deleted. Cancel it first.")
    answer, going = operations.begin_delete(
        call, request, "compute.instanceGroupManagerResizeRequests.delete"
    )
    if going:
        call.world.after(call.world.scenario.durations.group_update, operations.finish_by_dropping, request)
    return answer


def _show_request(world: World, request: Record) -> Json:
    with_id = {"selfLinkWithId": link(f"{request.collection}/{request.id}")}
    return request.body | identity(request, "instanceGroupManagerResizeRequest") | with_id


def _withdraw(world: World, request: Record) -> None:
    if request.body["state"] == "ACCEPTED" and request.notes["group"] in world.by_id:
        compute_vms.end_request(world, request, "CANCELLED")


KINDS["resize-request"] = Kind(
    "compute", show=_show_request, state=lambda _, request: str(request.body["state"]), on_drop=_withdraw
)
