"""Reads a job's hosts and hardware from the outputs of its resources, given as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...catalog import machines, shapes
from ...core.schema import values
from .launch import Hardware, Layout, TpuVariables

Outputs = Mapping[str, Any]

SHAPE_OUTPUTS = ("accelerator_type", "accelerator_config", "machine_type", "topology")
"""What `hardware_of` reads. Each may be absent."""
HOST_OUTPUTS = ("worker_ips", "id", "members")
"""What `layout_of` reads. Only the first is required."""


def hardware_of(sources: Sequence[Outputs]) -> Hardware:
    """The hardware that the sources share. Raises ValueError if they differ, or for an impossible type."""
    stated = [_hardware(each) for each in sources if any(each.get(key) for key in SHAPE_OUTPUTS)]
    if len(set(stated)) > 1:
        other = next(index for index, each in enumerate(stated) if each != stated[0])
        raise ValueError(f"entries 0 and {other} differ in type or topology; one job needs the same in all")
    return stated[0] if stated else Hardware()


def layout_of(
    sources: Sequence[Outputs], hardware: Hardware, tpu_variables: TpuVariables = "minimal"
) -> Layout:
    """One job over all the sources, in their order. It has no hosts until each source has some."""
    by_source = [_slices(each["worker_ips"]) for each in sources]
    slices = [hosts for each in by_source for hosts in each] if all(map(any, by_source)) else []
    return Layout.of(slices, hardware, tpu_variables, all(map(_is_in_worker_order, sources)))


def _hardware(outputs: Outputs) -> Hardware:
    name = outputs.get("accelerator_type") and values.lower(outputs["accelerator_type"])
    topology = outputs.get("topology") or (outputs.get("accelerator_config") or {}).get("topology")
    if machine := outputs.get("machine_type"):
        if not machines.is_tpu(machine):
            return Hardware(gpus_per_host=machines.chips(machine))
        if topology and not name:
            name = machines.shape_for(machine, topology).accelerator_type
    try:
        shape = shapes.of_type(name) if name else None
    except ValueError:
        if not topology:
            raise
        shape = None  # A topology such as 2x2x6 has a type that is no listed size.
    return Hardware(shape.accelerator_type, topology or shape.topology) if shape else Hardware(name, topology)


def _slices(hosts: Any) -> list[list[str]]:
    if isinstance(hosts, list | tuple):
        slices = hosts if all(isinstance(each, list | tuple) for each in hosts) else [hosts]
        if all(isinstance(host, str) for each in slices for host in each):
            return [list(each) for each in slices]
    raise ValueError(
        "give a node, a queued resource, a slice, a group or a fleet, a list of those, or a list of addresses"
    )


def _is_in_worker_order(outputs: Outputs) -> bool:
    """The TPU API lists a node's hosts by worker id. A group's VMs are listed by name."""
    ids = [each.get("id") or "" for each in outputs.get("members") or [outputs]]
    return any(ids) and all("/locations/" in each for each in ids if each)
