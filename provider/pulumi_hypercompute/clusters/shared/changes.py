"""What an edit of a cluster costs, and which edits must not happen."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ...core.schema.differ import Difference
from ...core.schema.fields import Block, Change, Path, dotted, fields_of
from ...core.schema.parsing import Diagnostics
from ...core.schema.references import Location
from ...core.schema.unknown import UNKNOWN, NotKnownError
from ...core.schema.values import counted
from ...errors import RefusedError
from .blocks import BETA_ONLY, INSTANCE, ComputeResourceConfig, StorageResource, given_fields
from .slurm import Nodes, NodeSet, Slurm, known, mounted

if TYPE_CHECKING:
    from ..cluster.spec import ClusterSpec

_LOGIN = ("slurm", "login_nodes")
_NODE_SETS = ("slurm", "node_sets")
_COUNTS = ("static_node_count", "max_dynamic_node_count")
_RESTARTS_LOGIN = (
    "boot_disk",
    "machine_type",
    "startup_script",
    "enable_os_login",
    "enable_public_ips",
    "service_account",
)
_PRODUCTS = {"filestore": "Filestore instance", "lustre": "Lustre instance", "bucket": "bucket"}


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


def refuse_blind_version(current: Block, api_version: str) -> None:
    if api_version == "v1" and (paths := beta_paths(current)):
        raise RefusedError(
            f"api_version: v1 of the API cannot see or change {', '.join(map(dotted, paths))}.",
            'Apply this edit with api_version="v1beta", and switch afterwards.',
        )


def revised(current: ClusterSpec, wanted: ClusterSpec, changes: list[Difference]) -> list[Difference]:
    if current.slurm is None or wanted.slurm is UNKNOWN:
        return changes
    fixed: list[Path] = [("slurm",)]
    if wanted.slurm is not None:
        changes = _by_effective_mounts(current.slurm, wanted.slurm, changes)
        fixed = _home_paths(current.slurm, wanted.slurm)

    def replaces(path: Path) -> bool:
        return any(path[: len(other)] == other[: len(path)] for other in fixed)

    return [replace(change, change=Change.REPLACE) if replaces(change.path) else change for change in changes]


def _home_paths(current: Slurm, wanted: Slurm) -> list[Path]:
    """The paths whose change would change what is at /home, which Google does not allow."""
    if (home := current.home()) is None:
        return []
    with contextlib.suppress(NotKnownError):
        if wanted.home() != home:
            mounts = [(*_NODE_SETS, node_set.id, "storage_configs") for node_set in current.node_sets]
            return [("storage_resources", home), (*_LOGIN, "storage_configs"), *mounts]
    return [("storage_resources", home)]


def _by_effective_mounts(current: Slurm, wanted: Slurm, changes: list[Difference]) -> list[Difference]:
    """Compares each node set by what it mounts, whether it says so itself or follows the login nodes."""
    before = {node_set.id: node_set for node_set in current.node_sets}
    field = fields_of(NodeSet)["storage_configs"]
    for node_set in known(wanted.node_sets):
        if node_set.id in before:
            with contextlib.suppress(NotKnownError):
                path = (*_NODE_SETS, node_set.id, field.name)
                old, new = current.mounts_of(before[node_set.id]), wanted.mounts_of(node_set)
                differs = mounted(old) != mounted(new)
                changes = [change for change in changes if change.path != path]
                changes += [Difference(path, old, new, Change.IN_PLACE, field)] if differs else []
    return changes


def stored_data(storage: Iterable[StorageResource]) -> str:
    """The storage that goes with its entries, in words. It is "" if there is none."""
    owned = (f"the {_PRODUCTS[each.product]} {each.target}" for each in storage if each.owned)
    return " and ".join(sorted(owned))


def refuse_unsafe(current: ClusterSpec, wanted: ClusterSpec, changes: list[Difference]) -> None:
    for name in touched(changes, "storage_resources"):
        with contextlib.suppress(NotKnownError):
            _guard_storage(name, current, wanted, under(changes, "storage_resources", name))
    with contextlib.suppress(NotKnownError):
        refuse_blind_version(current, wanted.api_version)
    for change in changes:
        if change.field.name == "storage_configs" and not change.uncertain:
            before = dict(mounted(change.old))
            for name, path in sorted(mounted(change.new)):
                if before.get(name, path) != path:
                    raise RefusedError(
                        f'{dotted(change.path)}: Google cannot move "{name}" from {before[name]} to {path}.',
                        "Take the mount out in one `up`, and add it at the new path in the next.",
                    )


def _guard_storage(name: str, current: ClusterSpec, wanted: ClusterSpec, changes: list[Difference]) -> None:
    old = current.storage_resources.get(name)
    if old is None or not old.owned or all(change.uncertain for change in changes):
        return
    data = stored_data([old])
    for new in wanted.storage_resources.values():
        with contextlib.suppress(NotKnownError):
            if new.product == old.product and INSTANCE.same(
                old.target, new.target, Location(wanted.project or "")
            ):
                raise RefusedError(
                    f"storage_resources.{name}: Google cannot edit, rename or detach this entry. It would "
                    f"delete {data}, which the program still names.",
                    "Undo the edit. To resize the storage, use its own API: that is no drift here.",
                )
    if not wanted.allow_data_loss:
        raise RefusedError(
            f"storage_resources.{name}: this edit would delete {data}, with all its data.",
            "Undo the edit, or set allow_data_loss=True.",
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


def node_losses(name: str, old: Nodes, changes: list[Difference], reason: str = "") -> Iterator[str]:
    """What one node set loses. `changes` are its own, and `reason` is why its compute resource changes."""
    lost = f"its {nodes_of(old)} and the jobs on them"
    if any(not change.path and change.new is None for change in changes):
        yield f'Node set "{name}" is removed, with {lost}. The capacity may not come back.'
        return
    fixed = [field for field in touched(changes) if field in ("id", "compute_id", "service_account")]
    if reason := reason or (f"its {fixed[0]} changes" if fixed else ""):
        yield (
            f'Node set "{name}" gets new nodes, as {reason}. It loses {lost}; '
            "the capacity may not come back. Its partitions keep their names."
        )
        return
    for change in changes:
        if change.field.name in _COUNTS and not change.uncertain and change.new < change.old:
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
        if change.field.name in _COUNTS and not change.uncertain and change.new > change.old:
            yield f"{_resized(name, change)}. Running nodes are not disturbed."
    if {"startup_script", "boot_disk"} & set(touched(changes, "compute_instance")):
        yield f'Node set "{name}": a new script or boot disk reaches each node once it is idle.'


def _resized(name: str, change: Difference) -> str:
    return f'Node set "{name}": {change.field.name} {change.old} -> {change.new}'


def losses(current: ClusterSpec, wanted: ClusterSpec, changes: list[Difference]) -> Iterator[str]:
    """The data, nodes, jobs and sessions that an update ends."""
    for name in touched(changes, "storage_resources"):
        if (old := current.storage_resources.get(name)) and old.owned:
            certain = not all(change.uncertain for change in under(changes, "storage_resources", name))
            yield f"This {'deletes' if certain else 'may delete'} {stored_data([old])}, with all its data."
        elif old:
            yield f'Storage "{name}" is detached from the cluster. {old.target} and its data are kept.'
    if current.slurm is None:
        return
    if any(
        change.uncertain and change.field.name in (*_COUNTS, "node_sets", "slurm") and change.old
        for change in changes
    ):
        yield "Node sets or their counts are not known yet. If any shrinks, nodes go and their jobs end."
    swapped = touched(changes, "compute_resources")
    for node_set in current.slurm.node_sets:
        key, reason = node_set.compute_id, ""
        if wanted.compute_resources is UNKNOWN:
            reason = "compute_resources is not known yet, if it turns out to differ"
        elif key in swapped and key in wanted.compute_resources and key in current.compute_resources:
            reason = swap_reason(key, current.compute_resources[key], wanted.compute_resources[key])
        yield from node_losses(node_set.id, node_set, under(changes, *_NODE_SETS, node_set.id), reason)
    for change in under(changes, "slurm", "partitions"):
        if len(change.path) == 1 and change.new is None:
            yield f'Partition "{change.path[0]}" is removed, and its jobs are ended.'
        elif change.field.name == "node_set_ids" and not change.uncertain:
            for name in sorted(set(change.old) - set(change.new)):
                yield f'Node set "{name}" leaves partition "{change.path[0]}", whose jobs on it are ended.'
    yield from unmounts("The login nodes", under(changes, *_LOGIN))
    if restarts := [field for field in touched(changes, *_LOGIN) if field in _RESTARTS_LOGIN]:
        yield f"The login nodes restart or are made anew for {', '.join(restarts)}. Sessions end; jobs go on."
    for change in under(changes, *_LOGIN, "count"):
        if not change.uncertain and change.new < change.old:
            yield f"Login nodes: {change.old} -> {change.new}. Sessions on those that go are ended."


def warnings(changes: list[Difference]) -> Iterator[str]:
    for name in touched(changes, *_NODE_SETS):
        yield from node_warnings(name, under(changes, *_NODE_SETS, name))
