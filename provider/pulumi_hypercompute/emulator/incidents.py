"""Maintenance and faulty hosts, as a scenario or a command asks for them."""

import re

from .compute import hosts, serial
from .controls import find
from .errors import EmulatorError
from .references import last
from .scenario import FaultyHost, Maintenance
from .store import Record, Store, action
from .tpu import maintenance as tpu
from .tpu import queued_resources

_KINDS = ("node", "queued-resource", "group", "instance")


def _workers(store: Store, record: Record) -> list[tuple[Record, int]]:
    """Each worker's VM, or its node and its number there. A group's VMs are in order of name."""
    if record.kind == "group":
        return [(store.records[name], 0) for name in sorted(record.meta["vms"], key=last)]
    holders = queued_resources.nodes_of(store, record) if record.kind == "queued-resource" else [record]
    return [(each, number) for each in holders for number in range(each.meta.get("hosts", 1))]


def _runs(record: Record) -> bool:
    return bool(
        record.body["state"] == "READY" if record.kind == "node" else record.meta["status"] == "RUNNING"
    )


def _running(store: Store, record: Record, worker: int | None) -> list[tuple[Record, int]]:
    workers = _workers(store, record)
    if worker is not None and not 0 <= worker < len(workers):
        raise EmulatorError(f"{record.name} has {len(workers)} workers, so there is no worker {worker}.")
    chosen = [each for each in (workers if worker is None else [workers[worker]]) if _runs(each[0])]
    if not chosen:
        raise EmulatorError(f"{record.name} has no such worker running.")
    return chosen


def schedule_maintenance(
    store: Store, name: str, starts_in: float, worker: int | None, can_reschedule: bool
) -> None:
    for record in {each.id: each for each, _ in _running(store, find(store, name, *_KINDS), worker)}.values():
        announce = tpu.announce if record.kind == "node" else hosts.announce
        announce(store, record, starts_in, can_reschedule)


def make_faulty(store: Store, name: str, worker: int) -> None:
    ((record, number),) = _running(store, find(store, name, *_KINDS), worker)
    host_fails(store, record, number)


@action("host_fails", "worker")
def host_fails(store: Store, record: Record, worker: int) -> None:
    if _runs(record) and record.kind == "node":
        tpu.make_faulty(store, record, worker)
    elif _runs(record):
        hosts.make_faulty(store, record)


def write_serial_output(store: Store, name: str, worker: int, text: str) -> None:
    ((vm, _),) = _running(store, find(store, name, "group", "instance"), worker)
    serial.write(vm, text)


def apply_scenario(store: Store) -> None:
    """Gives each entry to the nodes and groups that it matches, once all their workers run.

    The store's counters note what has been given, so that a restart or a replacement does not repeat it.
    """
    entries: list[Maintenance | FaultyHost] = [*store.scenario.maintenance, *store.scenario.faulty_hosts]
    for entry in entries:
        stem = f"incident {entry.model_dump_json()}"
        for record in (*store.by_kind["node"].values(), *store.by_kind["group"].values()):
            key = f"{stem} {record.name}" if isinstance(entry, Maintenance) else stem
            if store.counters[key] or not re.search(entry.name, record.name) or record.meta.get("pending"):
                continue
            workers = _workers(store, record)
            if len(workers) <= (entry.worker or 0) or not all(_runs(each) for each, _ in workers):
                continue
            store.counters[key], store.changed = 1, True
            if isinstance(entry, Maintenance):
                schedule_maintenance(store, record.name, entry.starts_in, entry.worker, entry.can_reschedule)
            else:
                store.schedule(entry.after, host_fails, *workers[entry.worker])
    if entries:
        store.run_due_events()
