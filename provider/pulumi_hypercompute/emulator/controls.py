"""Changes to the cloud that no API call makes: preemptions, failures and drift."""

import difflib
from dataclasses import dataclass

from . import hardware, operations
from .clock import utc
from .compute import groups, instances, validation
from .compute.group_status import TOPOLOGY_STATES
from .errors import ApiError, EmulatorError, Json
from .messages import merge_patch
from .references import last
from .tpu import nodes, queued_resources
from .world import KINDS, Record, World

LISTED = ("node", "queued-resource", "policy", "template", "group", "resize-request", "cluster")


@dataclass(frozen=True)
class Row:
    """One object in the emulated cloud."""

    name: str
    kind: str
    """`node`, `queued-resource`, `policy`, `template`, `group`, `resize-request` or `cluster`."""
    state: str
    id: str
    project: str
    location: str
    chips: int
    age: float


def _chips(record: Record) -> int:
    if record.kind == "group":
        each = hardware.chips_of_machine(record.notes["properties"]["machineType"])
        return each * int(record.body["targetSize"])
    return int(record.notes.get("chips", 0))


def _row(world: World, record: Record) -> Row:
    kind, age = record.kind, max(world.now - record.created, 0)
    state = KINDS[kind].state(world, record)
    return Row(record.name, kind, state, record.id, record.project, record.location, _chips(record), age)


def rows(world: World) -> list[Row]:
    return [_row(world, record) for kind in LISTED for _, record in sorted(world.by_kind[kind].items())]


def find(world: World, name: str, *kinds: str) -> Record:
    """Finds an object by its full name, or by a suffix that only one object has."""
    kinds = kinds or (*LISTED, "instance")
    if (record := world.records.get(name)) and record.kind in kinds:
        return record
    candidates = [record for kind in kinds for record in world.by_kind[kind].values()]
    found = [record for record in candidates if record.name.endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    if found:
        names = " or ".join(each.name for each in found)
        raise EmulatorError(f"{name!r} could be {names}. Give the full name.")
    close = difflib.get_close_matches(name.rpartition("/")[2], [each.short_name for each in candidates], n=1)
    what = "object" if len(kinds) > 4 else " or ".join(kinds)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise EmulatorError(f"There is no {what} named {name!r}.{hint}")


def preempt(world: World, name: str) -> None:
    record = find(world, name, "node", "queued-resource", "group")
    queue = world.by_id.get(record.notes.get("queue", "")) if record.kind == "node" else record
    if queue is None:
        nodes.preempt_node(world, record)
    elif queue.kind == "group":
        fail_slice(world, queue.name)
    elif queued_resources.nodes_of(world, queue):
        queued_resources.suspend_queue(world, queue, "SERVICE")
    else:
        raise EmulatorError(
            f"{queue.name} is {queued_resources.state_of(queue)}, and has no nodes to preempt."
        )


def set_node_state(world: World, name: str, state: str, health: str | None) -> None:
    node = find(world, name, "node")
    world.interrupt(node)
    if state == "READY" and "networkEndpoints" not in node.body:
        nodes.node_ready(world, node)
    nodes.set_state(node, state)
    if health:
        node.body["health"] = health
    operations.finish(world, node)


def fail_queue(world: World, name: str, message: str, code: int) -> None:
    queued_resources.fail_queue(
        world, find(world, name, "queued-resource"), {"code": code, "message": message}
    )


def fail_slice(world: World, name: str) -> None:
    group = find(world, name, "group")
    vms = instances.staying_vms(world, group)
    if not vms:
        raise EmulatorError(f"{group.name} has no VMs to fail.")
    for vm in vms:
        if instances.repairs(group):
            world.drop(vm)
        else:
            instances.terminate(world, vm)
    if not instances.repairs(group) and instances.topology_is_shown(world, group):
        set_topology_state(world, group.name, "FAILED", "One or more instances of the slice were terminated.")


def set_topology_state(world: World, name: str, state: str, message: str | None) -> None:
    group = find(world, name, "group")
    if state not in TOPOLOGY_STATES:
        raise EmulatorError(f"{state!r} is not a topology state. Choose from {', '.join(TOPOLOGY_STATES)}.")
    if "acceleratorTopology" not in group.notes["workload"]:
        raise EmulatorError(f"{group.name} has no accelerator topology.")
    group.notes["topology"] = {"state": state}
    if message or state in ("FAILED", "REACTIVATING", "ACTIVE_DEGRADED"):
        error = {"code": "INTERNAL_ERROR", "message": message or "A host or an interconnect link has failed."}
        group.notes["topology"]["stateDetails"] = {"error": {"errors": [error]}, "timestamp": utc(world.now)}
    for vm in instances.vms_of(world, group):
        if vm.notes["status"] in ("RUNNING", "REPAIRING"):
            vm.notes["status"] = "REPAIRING" if state == "REACTIVATING" else "RUNNING"
    if state == "ACTIVE":
        del group.notes["topology"]


def remove(world: World, name: str) -> None:
    operations.abandon(world, find(world, name))


def modify(world: World, name: str, patch: Json) -> None:
    record = find(world, name)
    if record.kind == "group":
        try:
            settings = validation.settle_group(world, record.name, groups.patched(record.body, patch))
        except ApiError as error:
            raise EmulatorError(f"The patch is not valid for {record.name}. {error.message}") from None
        groups.apply(world, record, settings)
    else:
        record.body = merge_patch(record.body, patch)
    world.planted_fields = sorted({*world.planted_fields, *_keys(patch)})


def _keys(value: object) -> set[str]:
    if isinstance(value, dict):
        return set(value).union(*map(_keys, value.values()))
    return set().union(*map(_keys, value)) if isinstance(value, list) else set()


def set_guest_attribute(world: World, name: str, worker: int, path: str, value: str) -> None:
    record = find(world, name, "node", "group", "instance")
    if not all(path.partition("/")):
        raise EmulatorError(f"A guest attribute is named namespace/key, not {path!r}.")
    hosts = len(record.notes["vms"]) if record.kind == "group" else record.notes.get("hosts", 1)
    if not 0 <= worker < hosts:
        raise EmulatorError(f"{record.name} has {hosts} workers, so there is no worker {worker}.")
    if record.kind == "group":
        record, worker = world.records[sorted(record.notes["vms"], key=last)[worker]], 0
    record.notes.setdefault("guest", {}).setdefault(str(worker), {})[path] = value
