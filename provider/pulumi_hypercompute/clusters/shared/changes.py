"""Describes the impact of an edit on a node set, and checks that the API version allows it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...core.schema.differ import Difference
from ...core.schema.fields import Block, Path, dotted
from ...core.schema.parsing import Diagnostics
from ...core.schema.unknown import NotKnownError
from ...core.schema.values import counted
from ...errors import RefusedError
from .blocks import BETA_ONLY, ComputeResourceConfig, given_fields
from .slurm import Nodes, mounted

NODE_COUNTS = ("static_node_count", "max_dynamic_node_count")


def under(changes: Iterable[Difference], *prefix: str) -> list[Difference]:
    """The changes at or inside a path, with that path taken off theirs."""
    depth = len(prefix)
    return [replace(change, path=change.path[depth:]) for change in changes if change.path[:depth] == prefix]


def touched(changes: Iterable[Difference], *prefix: str) -> list[str]:
    """The keys or fields just below a path that change."""
    return list(dict.fromkeys(change.path[0] for change in under(changes, *prefix) if change.path))


def beta_paths(spec: Block) -> list[Path]:
    return [path for path, field, _ in given_fields(spec) if field.name in BETA_ONLY]


def check_version(spec: Block, api_version: str, diags: Diagnostics) -> None:
    for path in beta_paths(spec) if api_version == "v1" else ():
        diags.error(dotted(path), 'v1 of the API lacks this field; set api_version="v1beta"')


def require_beta_api(current: Block, api_version: str) -> None:
    if api_version == "v1" and (paths := beta_paths(current)):
        raise RefusedError(
            f"api_version: v1 of the API cannot see or change {', '.join(map(dotted, paths))}.",
            'Apply this edit with api_version="v1beta", and switch afterwards.',
        )


def nodes_of(nodes: Nodes) -> str:
    dynamic = f" and up to {nodes.max_dynamic_node_count} dynamic" if nodes.max_dynamic_node_count else ""
    return counted(nodes.static_node_count, "static node") + dynamic


def swap_reason(name: str, old: ComputeResourceConfig, new: ComputeResourceConfig) -> str:
    try:
        one, other = (f"{c.capacity} {c.machine_type or c.settings.source}" for c in (old, new))
    except NotKnownError:
        return f'compute resource "{name}" may be swapped'
    return f'compute resource "{name}" is swapped' + (f" ({one} -> {other})" if one != other else "")


def node_impacts(name: str, old: Nodes, changes: list[Difference], reason: str = "") -> Iterator[str]:
    """The impact of a node set's own `changes`. `reason` says why its compute resource changes."""
    lost = f"its {nodes_of(old)} and the jobs on them"
    if any(not change.path and change.new is None for change in changes):
        yield f'Node set "{name}" is removed, with {lost}. The capacity may not come back.'
        return
    recreating = [field for field in touched(changes) if field in ("id", "compute_id", "service_account")]
    if reason := reason or (f"its {recreating[0]} changes" if recreating else ""):
        yield (
            f'Node set "{name}" gets new nodes, as {reason}. The node set loses {lost}; '
            "the capacity may not come back. The partitions keep their names."
        )
        return
    for change in changes:
        if change.field.name in NODE_COUNTS and not change.uncertain and change.new < change.old:
            yield f"{_resized(name, change)}. The nodes that go end their jobs, and may not come back."
    yield from unmounts(f'Node set "{name}"', changes)


def unmounts(who: str, changes: list[Difference]) -> Iterator[str]:
    for change in changes:
        # An empty list follows the cluster's mounts, which only a Cluster resolves before this.
        if change.path == ("storage_configs",) and change.new and not change.uncertain:
            for _, path in sorted(mounted(change.old) - mounted(change.new)):
                yield f"{who}: {path} is unmounted, under any job that uses it."


def node_warnings(name: str, changes: list[Difference]) -> Iterator[str]:
    for change in changes:
        if change.field.name in NODE_COUNTS and not change.uncertain and change.new > change.old:
            yield f"{_resized(name, change)}. Running nodes are not disturbed."
    if {"startup_script", "boot_disk"} & set(touched(changes, "compute_instance")):
        yield f'Node set "{name}": a new script or boot disk reaches each node once it is idle.'


def _resized(name: str, change: Difference) -> str:
    return f'Node set "{name}": {change.field.name} {change.old} -> {change.new}'
