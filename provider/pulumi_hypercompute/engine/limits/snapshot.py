"""What the stack's state lists at one moment, with the creates and updates that are under way."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...core.schema.usage import holder_of
from ...registry import spec_of
from .. import RECORD_KEY, exported
from ..state import Props, ResourceMeta, migrate, read_desired, read_stored
from ..tokens import DYNAMIC, urn_on
from .step import AnyHolder, Stored, holds_chips


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    place: str
    """As `Registration.urn_path`."""
    id: str
    """Empty for an operation that is under way, whose `props` are its inputs."""
    props: Props
    pending_delete: bool
    """Whether it has a successor, and Pulumi has yet to delete it."""
    has_dependents: bool

    @cached_property
    def meta(self) -> ResourceMeta:
        return ResourceMeta.of(self.props)

    @cached_property
    def stored(self) -> Stored:
        return read_stored(spec_of(self.kind), self.id, self.props)

    @cached_property
    def holder(self) -> AnyHolder:
        if not self.id:
            return holder_of(read_desired(spec_of(self.kind), self.props).spec)
        return holder_of(self.stored.spec, self.stored.status)

    @property
    def is_live(self) -> bool:
        return not self.id or holds_chips(self.stored)


def _entries(deployment: Mapping[str, Any]) -> list[Entry]:
    held = [each for each in deployment.get("resources", ()) if not each.get("pendingReplacement")]
    listed = [(each, each.get("id"), each.get("outputs")) for each in held if not each.get("external")]
    for operation in deployment.get("pending_operations", ()):
        if operation["type"] in ("creating", "updating"):
            listed.append((operation["resource"], "", operation["resource"].get("inputs")))
    entries, needed = [], {urn for each in held for urn in each.get("dependencies") or ()}
    for each, resource_id, props in listed:
        if RECORD_KEY in (props or {}) and resource_id is not None:
            kind, path = each["type"].rpartition(":")[2], urn_on(DYNAMIC, each["urn"]).split("::", 2)[2]
            plain = migrate(kind, exported.revealed(props))
            name, pending_delete = path.partition("::")[2], bool(each.get("delete"))
            entries.append(Entry(kind, name, path, resource_id, plain, pending_delete, each["urn"] in needed))
    return entries


class Snapshots:
    """Exports the state. Requests that ask at the same time share one export."""

    def __init__(self, stack: tuple[str, str, str], environ: Mapping[str, str]) -> None:
        self._stack, self._environ = stack, environ
        self._lock = threading.Lock()
        self._begun = self._latest_number = 0
        self._latest: list[Entry] = []

    def fresh(self) -> list[Entry]:
        """From an export that began after this call did."""
        needed = self._begun + 1
        with self._lock:
            if self._latest_number < needed:
                self._begun += 1
                self._latest = _entries(exported.deployment(self._stack, self._environ))
                self._latest_number = self._begun
            return self._latest
