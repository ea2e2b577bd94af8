"""What happens to the cloud without an API call: preemptions, failures, other people's edits."""

import difflib
from dataclasses import dataclass

from . import hardware, operations
from .clock import utc
from .compute import groups as compute_groups
from .compute import validation as compute_rules
from .compute import vms as compute_vms
from .compute.group_status import TOPOLOGY_STATES
from .errors import ApiError, EmulatorError, Json
from .messages import merge_patch
from .tpu import nodes as tpu_nodes
from .tpu import queued_resources as tpu_queue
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


def rows(world: World) -> list[Row]:
    return [
        Row(
            record.name,
            kind,
            KINDS[kind].state(world, record),
            record.id,
            record.project,
            record.location,
            _chips(record),
            max(world.now - record.created, 0),
        )
        for kind in LISTED
        for _, record in sorted(world.by_kind[kind].items())
    ]


def find(world: World, name: str, *kinds: str) -> Record:
    """An object by its full name, or by any ending of it that only one has."""
    kinds = kinds or (*LISTED, "instance")
    if (record := world.records.get(name)) and record.kind in kinds:
        return record
    candidates = [record for kind in kinds for record in world.by_kind[kind].values()]
    found = [record for record in candidates if record.name.endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    if found:
        raise EmulatorError(
            f"{name!r} could be {' or '.join(each.name for each in found)}. Give the full name."
        )
    close = difflib.get_close_matches(name.rpartition("/")[2], [each.short_name for each in candidates], n=1)
    what = "object" if len(kinds) > 4 else " or ".join(kinds)
    raise EmulatorError(
        f"There is no {what} named {name!r}." + (f" Did you mean {close[0]}?" if close else "")
    )


def preempt(world: World, name: str) -> None:
    record = find(world, name, "node", "queued-resource", "group")
    queue = world.by_id.get(record.notes.get("queue", "")) if record.kind == "node" else record
    if queue is None:
        tpu_nodes.preempt_node(world, record)
    elif queue.kind == "group":
        fail_slice(world, queue.name)
    elif tpu_queue.nodes_of(world, queue):
        tpu_queue.suspend_queue(world, queue, "SERVICE")
    else:
        raise EmulatorError(f"{queue.name} is {tpu_queue.state_of(queue)}, and has no nodes to preempt.")


def set_node_state(world: World, name: str, state: str, health: str | None) -> None:
    node = find(world, name, "node")
    world.interrupt(node)
    if state == "READY" and "networkEndpoints" not in node.body:
        tpu_nodes.node_ready(world, node)
    tpu_nodes.set_state(node, state)
    if health:
        node.body["health"] = health
    operations.finish(world, node)


def fail_queue(world: World, name: str, message: str, code: int) -> None:
    tpu_queue.fail_queue(world, find(world, name, "queued-resource"), {"code": code, "message": message})


def fail_slice(world: World, name: str) -> None:
    group = find(world, name, "group")
    vms = compute_vms.staying_vms(world, group)
    if not vms:
        raise EmulatorError(f"{group.name} has no VMs to fail.")
    for vm in vms:
        if compute_vms.repairs(group):
            world.drop(vm)
        else:
            compute_vms.terminate(world, vm)
    if not compute_vms.repairs(group) and compute_vms.topology_is_shown(world, group):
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
    for vm in compute_vms.vms_of(world, group):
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
            settings = compute_rules.settle_group(
                world, record.name, compute_groups.patched(record.body, patch)
            )
        except ApiError as error:
            raise EmulatorError(f"{record.name} cannot be changed so: {error.message}") from None
        compute_groups.apply(world, record, settings)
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
        record, worker = (
            world.records[sorted(record.notes["vms"], key=lambda vm: vm.rpartition("/")[2])[worker]],
            0,
        )
    record.notes.setdefault("guest", {}).setdefault(str(worker), {})[path] = value
