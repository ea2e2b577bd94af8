"""Describes the impact of an edit on a cluster, and refuses unsafe edits."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...core.schema.differ import Difference
from ...core.schema.fields import Change, Path, dotted, fields_of
from ...core.schema.references import Location
from ...core.schema.unknown import UNKNOWN, NotKnownError
from ...errors import RefusedError
from ..shared.blocks import INSTANCE, StorageResource
from ..shared.changes import (
    NODE_COUNTS,
    node_impacts,
    require_beta_api,
    swap_reason,
    touched,
    under,
    unmounts,
)
from ..shared.slurm import NodeSet, Slurm, known, mounted
from .fields import ClusterFields

_LOGIN = ("slurm", "login_nodes")
_NODE_SETS = ("slurm", "node_sets")
_RESTARTS_LOGIN = (
    "boot_disk",
    "machine_type",
    "startup_script",
    "enable_os_login",
    "enable_public_ips",
    "service_account",
)
_PRODUCTS = {"filestore": "Filestore instance", "lustre": "Lustre instance", "bucket": "bucket"}


def customize_diff(
    current: ClusterFields, wanted: ClusterFields, changes: list[Difference]
) -> list[Difference]:
    if current.slurm is None or wanted.slurm is UNKNOWN:
        return changes
    immutable: list[Path] = [("slurm",)]
    if wanted.slurm is not None:
        changes = _by_effective_mounts(current.slurm, wanted.slurm, changes)
        immutable = _home_paths(current.slurm, wanted.slurm)

    def replaces(path: Path) -> bool:
        return any(path[: len(other)] == other[: len(path)] for other in immutable)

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
    """Names the storage that is deleted with these entries, or returns "" if there is none."""
    owned = (f"the {_PRODUCTS[each.product]} {each.target}" for each in storage if each.owned)
    return " and ".join(sorted(owned))


def refuse_unsafe(current: ClusterFields, wanted: ClusterFields, changes: list[Difference]) -> None:
    for name in touched(changes, "storage_resources"):
        with contextlib.suppress(NotKnownError):
            _guard_storage(name, current, wanted, under(changes, "storage_resources", name))
    with contextlib.suppress(NotKnownError):
        require_beta_api(current, wanted.api_version)
    for change in changes:
        if change.field.name == "storage_configs" and not change.uncertain:
            before = dict(mounted(change.old))
            for name, path in sorted(mounted(change.new)):
                if before.get(name, path) != path:
                    raise RefusedError(
                        f'{dotted(change.path)}: Google cannot move "{name}" from {before[name]} to {path}.',
                        "Take the mount out in one `up`, and add it at the new path in the next.",
                    )


def _guard_storage(
    name: str, current: ClusterFields, wanted: ClusterFields, changes: list[Difference]
) -> None:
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
                    f"storage_resources.{name}: Google cannot edit, rename or detach this entry. The edit "
                    f"would delete {data}, which the program still names.",
                    "Undo the edit. To resize the storage, use its own API: that is not drift.",
                )
    if not wanted.allow_data_loss:
        raise RefusedError(
            f"storage_resources.{name}: this edit would delete {data}, with all its data.",
            "Undo the edit, or set allow_data_loss=True.",
        )


def impacts(current: ClusterFields, wanted: ClusterFields, changes: list[Difference]) -> Iterator[str]:
    """A sentence for each loss of data, nodes, jobs or sessions that an update causes."""
    for name in touched(changes, "storage_resources"):
        if (old := current.storage_resources.get(name)) and old.owned:
            certain = not all(change.uncertain for change in under(changes, "storage_resources", name))
            verb = "deletes" if certain else "may delete"
            yield f"The edit {verb} {stored_data([old])}, with all its data."
        elif old:
            yield f'Storage "{name}" is detached from the cluster. {old.target} and its data are kept.'
    if current.slurm is None:
        return
    if any(
        change.uncertain and change.field.name in (*NODE_COUNTS, "node_sets", "slurm") and change.old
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
        yield from node_impacts(node_set.id, node_set, under(changes, *_NODE_SETS, node_set.id), reason)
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
