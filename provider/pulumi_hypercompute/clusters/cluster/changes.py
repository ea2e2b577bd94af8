"""Decides which edits replace a cluster, and refuses unsafe ones."""

import contextlib
import shlex
from collections.abc import Iterable
from dataclasses import replace

from ...core.schema.differ import Difference
from ...core.schema.fields import Change, Path, dotted, fields_of
from ...core.schema.references import Location, last, region_of
from ...core.schema.unknown import UNKNOWN, NotKnownError
from ...errors import RefusedError
from ..shared.blocks import INSTANCE, StorageResource
from ..shared.changes import touched, under
from ..shared.losses import Chance, Edit
from ..shared.slurm import NodeSet, Slurm, known, mounted
from .fields import ClusterFields

LOGIN = ("slurm", "login_nodes")
NODE_SETS = ("slurm", "node_sets")
_PRODUCTS = {"filestore": "Filestore instance", "lustre": "Lustre instance", "bucket": "bucket"}


def customize_diff(
    current: ClusterFields, wanted: ClusterFields, changes: list[Difference]
) -> list[Difference]:
    if current.slurm is None or wanted.slurm is UNKNOWN:
        return changes
    immutable: list[Path] = [("slurm",)]
    if wanted.slurm is not None:
        changes = _by_effective_mounts(current.slurm, wanted.slurm, changes)
        immutable = _home_paths(current, wanted, changes)

    def replaces(path: Path) -> bool:
        return any(path[: len(other)] == other[: len(path)] for other in immutable)

    return [replace(change, change=Change.REPLACE) if replaces(change.path) else change for change in changes]


def _home_paths(current: ClusterFields, wanted: ClusterFields, changes: list[Difference]) -> list[Path]:
    """The paths whose change would put another file system at /home, which Google does not allow."""
    assert current.slurm is not None
    assert wanted.slurm is not None
    home = current.slurm.home() or ""
    storage = current.storage_resources.get(home)
    # Google's own Terraform tests swap a bucket at /home in place.
    if storage is None or storage.product == "bucket":
        return []
    entry: Path = ("storage_resources", home)
    # A replacement's refusal would offer only to erase the data. An update's names the harmless way.
    edited = Edit(changes).alters(*entry) is Chance.CERTAIN
    allowed = current.allow_data_loss and wanted.allow_data_loss is not False
    if edited and storage.owned and not allowed and _still_named(storage, wanted):
        return []
    try:
        if wanted.slurm.home() in (home, None):
            return [entry]
    except NotKnownError:
        holders = ("storage_configs", "node_sets", "login_nodes")
        return [entry, *(each.path for each in changes if each.uncertain and each.field.name in holders)]
    mounts = [(*NODE_SETS, node_set.id, "storage_configs") for node_set in current.slurm.node_sets]
    return [entry, (*LOGIN, "storage_configs"), *mounts]


def _by_effective_mounts(current: Slurm, wanted: Slurm, changes: list[Difference]) -> list[Difference]:
    """Compares each node set by what it mounts, whether it says so itself or follows the login nodes."""
    before = {node_set.id: node_set for node_set in current.node_sets}
    field = fields_of(NodeSet)["storage_configs"]
    effective = {}
    for node_set in known(wanted.node_sets):
        if node_set.id in before:
            path, new = (*NODE_SETS, node_set.id, field.name), UNKNOWN
            with contextlib.suppress(NotKnownError):
                new = wanted.mounts_of(node_set)
            effective[path] = Difference(
                path, current.mounts_of(before[node_set.id]), new, Change.IN_PLACE, field
            )
    return [
        *(change for change in changes if change.path not in effective),
        *(each for each in effective.values() if each.uncertain or mounted(each.old) != mounted(each.new)),
    ]


def stored_data(storage: Iterable[StorageResource]) -> str:
    """Names the storage that is deleted with these entries, or returns "" if there is none."""
    owned = (f"the {_PRODUCTS[each.product]} {each.target}" for each in storage if each.owned)
    return " and ".join(sorted(owned))


def refuse_unsafe(current: ClusterFields, wanted: ClusterFields, changes: list[Difference]) -> None:
    for name in touched(changes, "storage_resources"):
        with contextlib.suppress(NotKnownError):
            _guard_storage(name, current, wanted, under(changes, "storage_resources", name))
    for change in changes:
        if change.field.name == "storage_configs" and not change.uncertain:
            before = dict(mounted(change.old))
            for name, path in sorted(mounted(change.new)):
                if before.get(name, path) != path:
                    raise RefusedError(
                        f'{dotted(change.path)}: Google cannot move "{name}" from {before[name]} to {path}.',
                        "Take the mount out in one `up`, and add it at the new path in the next.",
                    )


def resize_advice(storage: StorageResource, cluster: ClusterFields) -> str:
    """How to resize a file system that the cluster created, or "" for other storage."""
    if filestore := storage.new_filestore:
        size = f"--file-share=name={filestore.file_shares[0].file_share},capacity=SIZE"
    elif storage.new_lustre:
        size = "--capacity-gib=SIZE"
    else:
        return ""
    zone = cluster.slurm.login_nodes.zone if cluster.slurm else "LOCATION"
    default = region_of(zone) if filestore and filestore.tier == "REGIONAL" else zone
    at = Location.of(INSTANCE.expand(storage.target, Location(cluster.project or "", default)))
    command = ["gcloud", storage.product, "instances", "update", last(storage.target)]
    command += [f"--project={at.project}", f"--location={at.zone_or_region}", size]
    return (
        f"Leave capacity_gb as it was, and resize it through {storage.product.title()}'s own API, which "
        f"keeps the data and is not drift: `{shlex.join(command)}`."
    )


def _still_named(old: StorageResource, wanted: ClusterFields) -> bool:
    at = Location("" if wanted.project is UNKNOWN else wanted.project or "")
    for new in wanted.storage_resources.values():
        with contextlib.suppress(NotKnownError):
            if new.product == old.product and INSTANCE.same(old.target, new.target, at):
                return True
    return False


def _guard_storage(
    name: str, current: ClusterFields, wanted: ClusterFields, changes: list[Difference]
) -> None:
    old = current.storage_resources.get(name)
    if old is None or not old.owned or all(change.uncertain for change in changes):
        return
    data = stored_data([old])
    if _still_named(old, wanted):
        resized = any(change.field.name == "capacity_gb" for change in changes)
        raise RefusedError(
            f"storage_resources.{name}: Google cannot edit, rename or detach this entry. The edit "
            f"would delete {data}, which the program still names.",
            (resized and resize_advice(old, current))
            or "Undo the edit. A change through the storage's own API keeps the data, and is not drift.",
        )
    if not wanted.allow_data_loss:
        raise RefusedError(
            f"storage_resources.{name}: this edit would delete {data}, with all its data.",
            "To keep the data, keep the entry, mounted or not. To erase it, set allow_data_loss=True.",
        )
