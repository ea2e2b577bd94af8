"""Changes to the cloud that no API call makes: preemptions, failures and drift."""

import difflib
from dataclasses import dataclass

from . import hardware, operations
from .clock import utc
from .clusters import nodes as cluster_nodes
from .compute import groups, instances, validation
from .compute.group_status import TOPOLOGY_STATES
from .errors import ApiError, EmulatorError, Json
from .messages import merge_patch
from .references import last
from .store import KINDS, Record, Store
from .tpu import nodes, queued_resources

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
        each = hardware.chips_of_machine(record.meta["properties"]["machineType"])
        return each * int(record.body["targetSize"])
    return int(record.meta.get("chips", 0))


def _row(store: Store, record: Record) -> Row:
    kind, age = record.kind, max(store.now - record.created, 0)
    state = KINDS[kind].state(store, record)
    return Row(record.name, kind, state, record.id, record.project, record.location, _chips(record), age)


def rows(store: Store) -> list[Row]:
    return [_row(store, record) for kind in LISTED for _, record in sorted(store.by_kind[kind].items())]


def find(store: Store, name: str, *kinds: str) -> Record:
    """Finds an object by its full name, or by a suffix that only one object has."""
    kinds = kinds or (*LISTED, "instance")
    if (record := store.records.get(name)) and record.kind in kinds:
        return record
    candidates = [record for kind in kinds for record in store.by_kind[kind].values()]
    found = [record for record in candidates if record.name.endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    if found:
        names = " or ".join(each.name for each in found)
        raise EmulatorError(f"{name!r} could be {names}. Give the full name.")
    short, known = name.rpartition("/")[2], sorted(each.short_name for each in candidates)
    # People give the name in their program, which starts a generated name and those of a fleet's members.
    close = [each for each in known if each.startswith(f"{short}-")][:8]
    close = close or difflib.get_close_matches(short, known, n=1)
    what = "object" if len(kinds) > 4 else " or ".join(kinds).replace("-", " ")
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise EmulatorError(f"There is no {what} named {name!r}.{hint}")


def preempt(store: Store, name: str) -> None:
    record = find(store, name, "node", "queued-resource", "group", "cluster")
    record = store.by_id.get(record.meta.get("queue", ""), record)  # A node goes with its queued resource.
    if record.kind == "node":
        nodes.preempt_node(store, record)
    elif record.kind == "group":
        fail_slice(store, record.name)
    elif record.kind == "cluster":
        cluster_nodes.preempt(store, record)
    elif queued_resources.nodes_of(store, record):
        queued_resources.suspend(store, record, "SERVICE")
    else:
        state = queued_resources.state_of(record)
        raise EmulatorError(f"{record.name} is {state}, and has no nodes to preempt.")


def set_node_state(store: Store, name: str, state: str, health: str | None) -> None:
    node = find(store, name, "node")
    store.cancel_events(node)
    if state == "READY" and "networkEndpoints" not in node.body:
        nodes.node_ready(store, node)
    nodes.set_state(node, state)
    if health:
        node.body["health"] = health
    operations.finish(store, node)


def fail_slice(store: Store, name: str) -> None:
    group = find(store, name, "group")
    vms = instances.live_vms(store, group)
    if not vms:
        raise EmulatorError(f"{group.name} has no VMs to fail.")
    for vm in vms:
        if instances.repairs(group):
            store.delete(vm)
        else:
            instances.terminate(store, vm)
    if not instances.repairs(group) and instances.reports_topology(store, group):
        set_topology_state(store, group.name, "FAILED", "One or more instances of the slice were terminated.")


def set_topology_state(store: Store, name: str, state: str, message: str | None) -> None:
    group = find(store, name, "group")
    if state not in TOPOLOGY_STATES:
        raise EmulatorError(f"{state!r} is not a topology state. Choose from {', '.join(TOPOLOGY_STATES)}.")
    if "acceleratorTopology" not in group.meta["workload"]:
        raise EmulatorError(f"{group.name} has no accelerator topology.")
    group.meta["topology"] = {"state": state}
    if message or state in ("FAILED", "REACTIVATING", "ACTIVE_DEGRADED"):
        error = {"code": "INTERNAL_ERROR", "message": message or "A host or an interconnect link has failed."}
        group.meta["topology"]["stateDetails"] = {"error": {"errors": [error]}, "timestamp": utc(store.now)}
    for vm in instances.vms_of(store, group):
        if vm.meta["status"] in ("RUNNING", "REPAIRING"):
            vm.meta["status"] = "REPAIRING" if state == "REACTIVATING" else "RUNNING"
    if state == "ACTIVE":
        del group.meta["topology"]


def modify(store: Store, name: str, patch: Json) -> None:
    record = find(store, name)
    if record.kind == "group":
        try:
            config = validation.validate_group(store, record.name, groups.patched(record.body, patch))
        except ApiError as error:
            raise EmulatorError(f"The patch is not valid for {record.name}. {error.message}") from None
        groups.apply(store, record, config)
    else:
        record.body = merge_patch(record.body, patch)
    store.unknown_fields = sorted({*store.unknown_fields, *_keys(patch)})


def _keys(value: object) -> set[str]:
    if isinstance(value, dict):
        return set(value).union(*map(_keys, value.values()))
    return set().union(*map(_keys, value)) if isinstance(value, list) else set()


def set_guest_attribute(store: Store, name: str, worker: int, path: str, value: str) -> None:
    record = find(store, name, "node", "group", "instance")
    if not all(path.partition("/")):
        raise EmulatorError(f"A guest attribute is named namespace/key, not {path!r}.")
    hosts = len(record.meta["vms"]) if record.kind == "group" else record.meta.get("hosts", 1)
    if not 0 <= worker < hosts:
        raise EmulatorError(f"{record.name} has {hosts} workers, so there is no worker {worker}.")
    if record.kind == "group":
        record, worker = store.records[sorted(record.meta["vms"], key=last)[worker]], 0
    record.meta.setdefault("guest", {}).setdefault(str(worker), {})[path] = value
