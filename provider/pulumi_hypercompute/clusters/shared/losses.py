"""What a node set loses by an edit, in a Cluster or in a ComputeResource."""

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.fields import Path, dotted
from ...core.schema.losses import Loss, Lost, between
from ...core.schema.unknown import UNKNOWN, NotKnownError
from .blocks import ComputeResourceConfig
from .slurm import Nodes, StorageConfig

_NEW_NODES = ("id", "compute_id", "service_account")


class Chance(enum.IntEnum):
    NONE = 0
    POSSIBLE = 1
    CERTAIN = 2

    def of(self, kind: Lost, subject: str = "", path: Path = ()) -> Iterator[Loss]:
        if self:
            yield Loss(kind, subject, certain=self is Chance.CERTAIN, path=dotted(path))


class Edit:
    """Says how likely a list of changes is to touch each part of the current spec."""

    def __init__(self, changes: list[Difference]) -> None:
        # An item whose id is unknown may be any of those that its list seems to lose.
        anonymous = {change.path[:-1] for change in changes if change.path[-1].startswith("#")}
        self._changes = {change.path: change for change in changes}
        self._at: dict[Path, Chance] = {}
        self._within: dict[Path, Chance] = {}
        for change in changes:
            path = change.path
            chance = Chance.POSSIBLE if change.uncertain or path[:-1] in anonymous else Chance.CERTAIN
            self._at[path] = chance
            for prefix in _prefixes(path):
                self._within[prefix] = max(chance, self._within.get(prefix, Chance.NONE))

    def removes(self, *path: str) -> Chance:
        """That a block goes, by itself or with one above it."""
        return max(self._at.get(prefix, Chance.NONE) for prefix in _prefixes(path))

    def alters(self, *path: str) -> Chance:
        """That a value goes, or changes at any depth."""
        return max(self.removes(*path), self._within.get(path, Chance.NONE))

    def lowers(self, path: Path, count: int, lost: Chance) -> tuple[int, int]:
        """The least and the most that go of `count` machines. `lost` is the chance that all of them do."""
        if lost is Chance.CERTAIN:
            return count, count
        change = self._changes.get(path)
        if change and change.uncertain:
            return 0, count
        fewer = max(count - change.new, 0) if change else 0
        return fewer, count if lost else fewer

    def drops(self, path: Path, item: object, key: Callable[[Any], object] = str) -> Chance:
        """That the list at `path` no longer has an item with this key."""
        if (change := self._changes.get(path)) is None:
            return self.removes(*path)
        chance = Chance.CERTAIN
        for each in [UNKNOWN] if change.new is UNKNOWN else change.new or ():
            try:
                if key(each) == item:
                    return Chance.NONE
            except NotKnownError:
                chance = Chance.POSSIBLE
        return chance

    def unmounts(self, path: Path, mount: StorageConfig) -> Chance:
        return self.drops(path, f"{mount.id}:{mount.local_mount}", lambda m: f"{m.id}:{m.local_mount}")

    def renews(self, path: Path, swapped: Chance) -> Chance:
        """That all nodes of the node set at `path` go. `swapped` is the chance that its config changes."""
        return max(swapped, *(self.alters(*path, field) for field in _NEW_NODES))


def _prefixes(path: Path) -> Iterator[Path]:
    return (path[:depth] for depth in range(1, len(path) + 1))


@dataclass(frozen=True)
class Shrink:
    """The nodes that one node set loses."""

    name: str
    path: Path
    machine_type: str
    """It is "" if a reservation decides it."""
    least: int
    most: int
    """Both count static nodes."""
    dynamic: int
    """The most dynamic nodes. The state does not show how many of those run."""

    @classmethod
    def of(
        cls,
        name: str,
        path: Path,
        nodes: Nodes,
        config: ComputeResourceConfig | None,
        edit: Edit,
        lost: Chance,
    ) -> "Shrink":
        least, most = edit.lowers((*path, "static_node_count"), nodes.static_node_count, lost)
        _, dynamic = edit.lowers((*path, "max_dynamic_node_count"), nodes.max_dynamic_node_count, lost)
        return cls(name, path, config.machine_type if config else "", least, most, dynamic)


def node_losses(shrinks: Iterable[Shrink]) -> Iterator[Loss]:
    """The nodes of each node set, and the chips of them all."""
    least, most, uncounted = 0, 0, False
    for each in shrinks:
        yield from between(Lost.NODE, each.least, each.most, each.name, path=dotted(each.path))
        yield from between(Lost.DYNAMIC_NODE, 0, each.dynamic, each.name, path=dotted(each.path))
        chips = machines.chips(each.machine_type)
        least, most = least + chips * each.least, most + chips * (each.most + each.dynamic)
        uncounted |= bool(each.most + each.dynamic) and not machines.is_known(each.machine_type)
    yield from between(Lost.CHIPS, least, most)
    if uncounted:
        yield Loss(Lost.CHIPS, amount=None, certain=False)


def leaves(chance: Chance, node_set: str, partition: str, path: Path) -> Iterator[Loss]:
    return chance.of(Lost.MEMBER, f"node set {node_set} out of partition {partition}", path)
