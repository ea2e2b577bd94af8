"""What is remembered about a resource between runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...errors import HypercomputeError
from ..schema.differ import Differ
from ..schema.fields import Block
from ..schema.owner_tags import Mark
from ..schema.references import Place


@dataclass(frozen=True, kw_only=True)
class Intent:
    """What a program asks for."""

    spec: Any
    owner: str
    defaulted: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Record(Intent):
    id: str
    status: Block
    uid: str | None = None
    """None if a create was sent and the object has not been seen."""
    nonce: str = ""
    held: frozenset[str] = frozenset()
    dead: str | None = None
    """Why it will never be usable again."""
    unfinished: str | None = None
    """The verb, "create" or "update", that was cut short."""

    @property
    def mark(self) -> Mark:
        return Mark(self.owner, self.nonce)

    def differ(self, intent: Intent | None = None) -> Differ:
        return Differ(Place.of(self.id), self.held, (intent or self).defaulted)


class PartialError(HypercomputeError):
    """A failure that leaves something behind, which must go into the state."""

    def __init__(self, cause: Exception, record: Record, billing: str) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.record = record
        self.billing = billing


@dataclass
class Claims:
    """The objects that resources hold on to in this run, so that no delete takes one from under them."""

    _nonces: dict[tuple[str, str | None], set[str]] = field(default_factory=dict)

    def add(self, resource_id: str, uid: str | None, nonce: str) -> None:
        self._nonces.setdefault((resource_id, uid), set()).add(nonce)

    def by_another(self, resource_id: str, uid: str, nonce: str) -> bool:
        return bool(self._nonces.get((resource_id, uid), set()) - {nonce})
