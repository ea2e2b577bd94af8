"""TPU queued resources, which wait for capacity and then create their nodes."""

import copy

from .. import capacity, errors, hardware, operations, references
from ..calls import Call, route
from ..clock import instant_of, seconds_of, utc
from ..errors import Json, tpu_bad_field, tpu_bad_request
from ..messages import dig
from ..world import KINDS, Kind, Record, World, action, project_number
from . import nodes, validation

_DELETABLE = ("ACCEPTED", "WAITING_FOR_RESOURCES", "SUSPENDED", "FAILED")
_WEEK = 7 * 86400
# The shares of a create that pass in CREATING, in WAITING_FOR_RESOURCES and in PROVISIONING.
_ADMISSION, _QUEUEING, _PROVISIONING = 0.1, 0.2, 0.7


def state_of(queue: Record) -> str:
    return str(queue.body["state"]["state"])


def set_state(queue: Record, state: str, initiator: str | None = None, error: Json | None = None) -> None:
    shown: Json = {"state": state}
    if state != "WAITING_FOR_RESOURCES":
        shown[f"{state.lower()}Data"] = {"error": error} if error else {}
    queue.body["state"] = shown | ({"stateInitiator": initiator} if initiator else {})


def nodes_of(world: World, queue: Record) -> list[Record]:
    return [world.by_id[node] for node in queue.notes["nodes"] if node in world.by_id]


def _node_ids(queue_id: str, spec: Json) -> list[str]:
    many = spec.get("multisliceParams", spec.get("multiNodeParams"))
    if many is None:
        return [validation.check_id("NodeId", spec.get("nodeId", queue_id))]
    if "nodeId" in spec:
        raise tpu_bad_request("Only one of node_id and multislice_params may be provided.")
    if not 2 <= (count := many.get("nodeCount", 0)) <= 256:
        raise tpu_bad_field("NodeCount", count, "it must be from 2 to 256")
    prefix = validation.check_id("NodeIdPrefix", many.get("nodeIdPrefix", queue_id))
    return [f"{prefix}-{index}" for index in range(count)]


def _window(world: World, policy: Json) -> tuple[float, float | None]:
    """Returns when the queued resource may first be provisioned, and when it expires."""
    if len(policy) > 1:
        given = " and ".join(policy)
        raise tpu_bad_request(f"Only one of {given} may be provided; use validInterval for both.")

    def edge(word: str, bound: str) -> float | None:
        if duration := policy.get(f"valid{word}Duration"):
            return world.now + seconds_of(duration)
        instant = policy.get(f"valid{word}Time") or dig(policy, f"validInterval.{bound}")
        return instant_of(instant) if instant else None

    start, end = edge("After", "startTime") or world.now, edge("Until", "endTime")
    if end is not None and end <= max(start, world.now):
        raise tpu_bad_request("The queueing policy must end in the future, and after it starts.")
    return start, end


def _check_tier(sent: Json) -> None:
    if sum(tier in sent for tier in ("spot", "guaranteed", "bestEffort")) > 1:
        raise tpu_bad_request("Only one of spot, guaranteed and best_effort may be provided.")
    if "spot" in sent and "reservationName" in sent:
        raise tpu_bad_request("A spot request cannot use a reservation.")
    if sent.get("provisioningModel") == "FLEX_START":
        limit = dig(sent, "runDuration.maxRunDuration")
        if "spot" in sent or "reservationName" in sent or (limit and seconds_of(limit) > _WEEK):
            why = "A FLEX_START request runs for at most 7 days, and is neither spot nor reserved."
            raise tpu_bad_request(why)


@route("tpu", "zone", "POST queuedResources")
def create_queue(call: Call) -> Json:
    world, zone, sent = call.world, call.location, call.read("QueuedResource")
    call.count_create()
    queue_id = validation.check_id("QueuedResourceId", call.query.get("queuedResourceId", ""))
    name, specs = call.free_name(queue_id), dig(sent, "tpu.nodeSpec", [])
    if not 1 <= len(specs) <= 256:
        raise tpu_bad_request('The field "NodeSpec" must have from 1 to 256 entries')
    _check_tier(sent)
    start, end = _window(world, sent.get("queueingPolicy", {}))
    numbered = f"projects/{project_number(call.project)}/locations/{zone}"
    plan, chips = {}, 0
    for index, spec in enumerate(specs):
        if spec.get("parent") not in (call.parent, numbered):
            raise tpu_bad_field("Parent", spec.get("parent", ""), f"it must be {call.parent}")
        shape = validation.check_node(world, call.project, zone, spec.setdefault("node", {}))
        for node_id in _node_ids(queue_id, spec):
            if (node := f"{call.parent}/nodes/{node_id}") in world.records or node in plan:
                raise errors.already_exists("tpu", node)
            plan[node] = [index, shape.generation, shape.topology, shape.chips]
            chips += shape.chips
        if len(plan) > 256:
            raise tpu_bad_request("A queued resource can have at most 256 nodes.")
        spec["parent"] = numbered
        added: Json = {"schedulingConfig": {}, "serviceAccount": {}, "shieldedInstanceConfig": {}}
        spec["node"] = added | spec["node"] | {"queuedResource": f"{numbered}/queuedResources/{queue_id}"}
        # The two versions have different names for one field.
        if many := spec.get("multisliceParams", spec.get("multiNodeParams")):
            spec["multisliceParams"] = spec["multiNodeParams"] = many
    validation.check_quota(world, call.project, zone, shape.generation, chips)
    body = sent | {"name": name, "createTime": utc(world.now)}
    queue = world.add("queued-resource", name, body, plan=plan, chips=chips, nodes=[], version=call.version)
    set_state(queue, "CREATING")
    world.add_usage(queue, {f"quota/{zone}": chips})
    world.after(world.scenario.durations.queue_create * _ADMISSION, admit_queue, queue, start)
    if end is not None:
        world.after(end - world.now, expire_queue, queue)
    return operations.begin(call, queue, "create")


@action("admit_queue", "start")
def admit_queue(world: World, queue: Record, start: float) -> None:
    set_state(queue, "WAITING_FOR_RESOURCES")
    world.after(max(world.scenario.durations.queue_create * _QUEUEING, start - world.now), serve_queue, queue)
    operations.finish(world, queue)


@action("serve_queue")
def serve_queue(world: World, queue: Record) -> None:
    if taken := [name for name in queue.notes["plan"] if name in world.records]:
        message = errors.already_exists("tpu", taken[0]).message
        return fail_queue(world, queue, {"code": 6, "message": message})
    body = queue.body
    reservation = references.last(body.get("reservationName", "")) or None
    if dig(body, "guaranteed.reserved") or dig(body["tpu"]["nodeSpec"][0], "node.schedulingConfig.reserved"):
        reservation = reservation or capacity.ANY_RESERVATION
    shortage = capacity.take(world, queue, capacity.Need(queue.location, queue.notes["chips"], reservation))
    if shortage == "no-reservation":
        return fail_queue(world, queue, validation.shortage_error(shortage, queue.location))
    if shortage:
        return world.wait(serve_queue, queue)
    set_state(queue, "PROVISIONING")
    for name, (index, *shape) in queue.notes["plan"].items():
        spec = body["tpu"]["nodeSpec"][index]
        sent = copy.deepcopy(spec["node"]) | ({"multisliceNode": True} if "multisliceParams" in spec else {})
        if "spot" in body or body.get("provisioningModel") == "SPOT":
            sent["schedulingConfig"] = {"spot": True}
        elif reservation:
            sent["schedulingConfig"] = {"reserved": True}
        node = nodes.add_node(world, name, sent, hardware.Shape(*shape), queue.notes["version"])
        node.notes["queue"] = queue.id
        queue.notes["nodes"].append(node.id)
    return world.after(world.scenario.durations.queue_create * _PROVISIONING, activate_queue, queue)


@action("activate_queue")
def activate_queue(world: World, queue: Record) -> None:
    set_state(queue, "ACTIVE")
    run = queue.body.get("runDuration", {})
    limit = _WEEK if queue.body.get("provisioningModel") == "FLEX_START" else None
    if "maxRunDuration" in run or "terminationTime" in run:
        until = run.get("terminationTime")
        limit = int(max(instant_of(until) - world.now, 0) if until else seconds_of(run["maxRunDuration"]))
    for node in nodes_of(world, queue):
        nodes.node_ready(world, node)
        if limit is not None:
            node.body["schedulingConfig"]["terminationTimestamp"] = utc(world.now + limit)
    if limit is not None:
        world.after(limit, suspend_queue, queue, "SERVICE")


@action("expire_queue")
def expire_queue(world: World, queue: Record) -> None:
    if state_of(queue) in ("CREATING", "WAITING_FOR_RESOURCES"):
        message = "The queued resource could not be provisioned before its valid-until time."
        fail_queue(world, queue, {"code": 4, "message": message})


def fail_queue(world: World, queue: Record, error: Json) -> None:
    world.interrupt(queue)
    set_state(queue, "FAILED", error=error)
    _drop_nodes(world, queue)
    operations.finish(world, queue)


@action("suspend_queue", "initiator")
def suspend_queue(world: World, queue: Record, initiator: str) -> None:
    if state_of(queue) in ("PROVISIONING", "ACTIVE"):
        world.interrupt(queue)
        set_state(queue, "SUSPENDING", initiator)
        for node in nodes_of(world, queue):
            nodes.start_deleting(world, node, world.scenario.durations.node_delete)
        world.after(world.scenario.durations.node_delete, queue_suspended, queue, initiator)


@action("queue_suspended", "initiator")
def queue_suspended(world: World, queue: Record, initiator: str) -> None:
    set_state(queue, "SUSPENDED", initiator)
    _drop_nodes(world, queue)
    operations.finish(world, queue)


def _drop_nodes(world: World, queue: Record) -> None:
    for node in nodes_of(world, queue):
        operations.finish_by_dropping(world, node)
    capacity.give_back(world, queue)


def _is_visible(world: World, queue: Record) -> bool:
    delay = world.scenario.queue_visible_after
    return not delay or world.now >= queue.created + delay


@route("tpu", "zone", "GET queuedResources/*")
def get_queue(call: Call) -> Json:
    queue = call.find()
    if not _is_visible(call.world, queue):
        raise errors.not_found("tpu", queue.name)
    return call.show(queue)


@route("tpu", "zone", "GET queuedResources")
def list_queues(call: Call) -> Json:
    return call.list_located("queued-resource", lambda queue: _is_visible(call.world, queue))


def _refuse(call: Call, queue: Record, verb: str, states: tuple[str, ...]) -> Json:
    """Starts an operation that fails at once, because the queued resource is in the wrong state."""
    why = f"is not supported when state is {state_of(queue)} (must be one of [{' '.join(states)}])"
    error = {"code": 9, "message": errors.with_eid(f"{verb.title()}QueuedResource {why}")}
    call.world.after(0, operations.finish, queue, error, firm=True)
    return operations.begin(call, queue, verb)


@route("tpu", "zone", "DELETE queuedResources/*")
def delete_queue(call: Call) -> Json:
    world, queue = call.world, call.find_idle()
    forced = ("ACTIVE", "PROVISIONING") if world.scenario.force_delete_while_provisioning else ("ACTIVE",)
    if state_of(queue) not in _DELETABLE + (forced if call.query.get("force", "").lower() == "true" else ()):
        return _refuse(call, queue, "delete", _DELETABLE)
    answer, going = operations.begin_delete(call, queue)
    if going:
        seconds = world.scenario.durations.queue_delete
        world.interrupt(queue)
        set_state(queue, "DELETING")
        for node in nodes_of(world, queue):
            nodes.start_deleting(world, node, seconds * 0.8)
        world.after(seconds, operations.finish_by_dropping, queue)
    return answer


@route("tpu", "zone", "POST queuedResources/*:reset")
def reset_queue(call: Call) -> Json:
    world, queue = call.world, call.find_idle()
    if state_of(queue) != "ACTIVE":
        return _refuse(call, queue, "reset", ("ACTIVE",))
    for node in nodes_of(world, queue):
        nodes.set_state(node, "RESTARTING")
        world.after(world.scenario.durations.node_start, nodes.node_ready, node)
    return operations.begin(call, queue, "reset", world.scenario.durations.node_start)


KINDS["queued-resource"] = Kind(
    "tpu", state=lambda _, queue: state_of(queue), message="QueuedResource", on_drop=_drop_nodes
)
