"""TPU nodes."""

import secrets

from .. import capacity, operations, references
from ..calls import Call, route
from ..clock import utc
from ..errors import ApiError, Json, tpu_bad_field, tpu_bad_request
from ..hardware import Shape
from ..messages import copy_masked, guest_entries
from ..world import ACTIONS, KINDS, Kind, Record, World, action
from . import validation

_MASK = ("description", "tags", "labels", "metadata", "dataDisks", "networkConfig.enableExternalIps")
_PREEMPTIBLE_LIFE = 24 * 3600


def add_node(world: World, name: str, sent: Json, shape: Shape, version: str) -> Record:
    node = world.add("node", name, {}, chips=shape.chips, hosts=shape.hosts, hostname=secrets.token_hex(4))
    node.body = validation.filled_in(node.project, node.location, sent, shape) | {
        "name": name,
        "id": node.id,
        "createTime": utc(world.now),
        "state": "CREATING",
        "apiVersion": "V2" if version == "v2" else "V2_ALPHA1",
        "protectionTier": "STANDARD",
    }
    return node


def _need(node: Record) -> capacity.Need:
    scheduling = node.body.get("schedulingConfig", {})
    reservation = references.last(scheduling.get("reservationName", "")) or None
    if scheduling.get("reserved"):
        reservation = reservation or capacity.ANY_RESERVATION
    return capacity.Need(node.location, node.notes["chips"], reservation)


def _assign_addresses(world: World, node: Record, *, keep: bool = False) -> None:
    """Gives the node one endpoint for each worker and network, grouped by worker."""
    configs = node.body.get("networkConfigs") or [node.body.get("networkConfig", {})]
    kept = node.body.get("networkEndpoints", []) if keep else []
    endpoints = []
    for index, config in enumerate(configs * node.notes["hosts"]):
        endpoint = kept[index] if index < len(kept) else {"ipAddress": world.new_address(), "port": 8470}
        if not config.get("enableExternalIps"):
            endpoint["accessConfig"] = {}
        elif not endpoint.get("accessConfig"):
            endpoint["accessConfig"] = {"externalIp": world.new_address()}
        endpoints.append(endpoint)
    node.body["networkEndpoints"] = endpoints


def set_state(node: Record, state: str) -> None:
    node.body["state"] = state
    if state == "READY":
        node.body["health"] = "HEALTHY"
    else:
        node.body.pop("health", None)


@action("node_ready")
def node_ready(world: World, node: Record) -> None:
    set_state(node, "READY")
    _assign_addresses(world, node)
    if node.body.get("schedulingConfig", {}).get("preemptible"):
        world.after(_PREEMPTIBLE_LIFE, preempt_node, node)
    operations.finish(world, node)


@action("node_stopped", "error")
def node_stopped(world: World, node: Record, error: Json | None = None) -> None:
    set_state(node, "STOPPED")
    capacity.give_back(world, node)
    operations.finish(world, node, error)


@action("node_updated", "sent", "paths")
def node_updated(world: World, node: Record, sent: Json, paths: list[str]) -> None:
    for path in paths:
        copy_masked(node.body, sent, path)
    if "networkEndpoints" in node.body:
        _assign_addresses(world, node, keep=True)
    operations.finish(world, node)


@action("preempt_node")
def preempt_node(world: World, node: Record) -> None:
    if node.body["state"] == "DELETING":
        return
    world.interrupt(node)
    set_state(node, "PREEMPTED")
    capacity.give_back(world, node)
    operations.finish(world, node, {"code": 3, "message": _not_now("update", node).message})


def _not_now(verb: str, node: Record) -> ApiError:
    return tpu_bad_request(f"{verb} is not supported while in state {node.body['state']}")


@route("tpu", "zone", "POST nodes")
def create_node(call: Call) -> Json:
    world, zone, sent = call.world, call.location, call.read("Node")
    call.count_create()
    node_id = validation.check_id("NodeId", call.query.get("nodeId") or f"tpu-{secrets.token_hex(4)}")
    shape = validation.check_node(world, call.project, zone, sent)
    name = call.free_name(node_id)
    validation.check_quota(world, call.project, zone, shape.generation, shape.chips)
    node = add_node(world, name, sent, shape, call.version)
    world.add_usage(node, {f"quota/{zone}": shape.chips})
    if shortage := capacity.take(world, node, _need(node)):
        error = validation.shortage_error(shortage, zone)
        world.after(world.scenario.durations.stock_out, operations.finish_by_dropping, node, error)
    else:
        world.after(world.scenario.durations.node_create, node_ready, node)
    return operations.begin(call, node, "create")


@route("tpu", "zone", "GET nodes/*")
def get_node(call: Call) -> Json:
    return call.show(call.find())


@route("tpu", "zone", "GET nodes")
def list_nodes(call: Call) -> Json:
    return call.list_located("node")


@route("tpu", "zone", "PATCH nodes/*")
def update_node(call: Call) -> Json:
    sent, paths, node = call.read("Node"), call.mask(_MASK), call.find_idle()
    state = node.body["state"]
    if state != "READY" and not (state == "STOPPED" and call.world.scenario.update_while_stopped):
        raise _not_now("update", node)
    if "networkConfig.enableExternalIps" in paths and "networkConfigs" in node.body:
        raise tpu_bad_request(validation.ONE_NETWORK_FIELD)
    masked: Json = {}
    for path in paths:
        copy_masked(masked, sent, path)
    validation.check_changeable(call.project, call.location, masked, node.notes["hosts"])
    call.world.after(call.world.scenario.durations.node_update, node_updated, node, masked, paths)
    return operations.begin(call, node, "update")


@route("tpu", "zone", "POST nodes/*:stop")
def stop_node(call: Call) -> Json:
    node = call.find_idle()
    if node.notes["hosts"] > 1 or "queue" in node.notes:
        what = "TPU pods" if node.notes["hosts"] > 1 else "nodes of a queued resource"
        raise tpu_bad_request(f"stop is not supported on {what}")
    if node.body["state"] != "READY":
        raise _not_now("stop", node)
    call.world.interrupt(node)
    set_state(node, "STOPPING")
    call.world.after(call.world.scenario.durations.node_stop, node_stopped, node)
    return operations.begin(call, node, "stop")


@route("tpu", "zone", "POST nodes/*:start")
def start_node(call: Call) -> Json:
    world, node = call.world, call.find_idle()
    if node.body["state"] != "STOPPED":
        raise _not_now("start", node)
    if node.body.get("schedulingConfig", {}).get("spot"):
        raise tpu_bad_request("start is not supported on spot nodes")
    set_state(node, "STARTING")
    capacity.give_back(world, node)
    if shortage := capacity.take(world, node, _need(node)):
        error = validation.shortage_error(shortage, call.location)
        world.after(world.scenario.durations.stock_out, node_stopped, node, error)
    else:
        world.after(world.scenario.durations.node_start, node_ready, node)
    return operations.begin(call, node, "start")


@route("tpu", "zone", "DELETE nodes/*")
def delete_node(call: Call) -> Json:
    world, node = call.world, call.find()
    if not (node.body["state"] == "CREATING" and world.scenario.delete_while_creating):
        call.find_idle()
    answer, going = operations.begin_delete(call, node)
    if going:
        start_deleting(world, node, world.scenario.durations.node_delete)
        _tell_queue(world, node)
    return answer


def start_deleting(world: World, node: Record, seconds: float) -> None:
    if node.body["state"] != "DELETING":
        world.interrupt(node)
        set_state(node, "DELETING")
        world.after(seconds, operations.finish_by_dropping, node)


def _tell_queue(world: World, node: Record) -> None:
    if queue := world.by_id.get(node.notes.get("queue", "")):
        # Looked up by name, because queued_resources imports this module.
        ACTIONS["suspend_queue"](world, queue, {"initiator": "USER"})


@route("tpu", "zone", "POST nodes/*:getGuestAttributes")
def get_guest_attributes(call: Call) -> Json:
    asked, node = call.read("GetGuestAttributesRequest"), call.find()
    path, workers = asked.get("queryPath", ""), [str(worker) for worker in range(node.notes["hosts"])]
    if node.body["state"] == "CREATING":
        raise _not_now("getGuestAttributes", node)
    answers = []
    for worker in asked.get("workerIds", workers):
        if worker not in workers:
            raise tpu_bad_field("WorkerIds", worker, "the node has no such worker")
        values = {"deviceInfo/hostname": f"t1v-n-{node.notes['hostname']}-w-{worker}"}
        items = guest_entries(values | node.notes.get("guest", {}).get(worker, {}), path)
        answer: Json = {"queryValue": {"items": items} if items else {}}
        answers.append({"queryPath": path} | answer if path else answer)
    return {"guestAttributes": answers}


KINDS["node"] = Kind("tpu", message="Node", on_drop=_tell_queue)
