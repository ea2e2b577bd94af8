"""The desired and stored state of a resource."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ...errors import HypercomputeError
from ..schema.differ import Differ
from ..schema.fields import Block
from ..schema.owner_tags import OwnerTag
from ..schema.references import Location
from ..schema.spec import Spec

S = TypeVar("S", bound=Spec)
T = TypeVar("T", bound=Block)


@dataclass(frozen=True, kw_only=True)
class DesiredState(Generic[S]):
    """What a program asks for."""

    spec: S
    owner: str
    """The owner in its tag."""
    defaulted: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class StoredState(DesiredState[S], Generic[S, T]):
    id: str
    status: T
    uid: str | None = None
    """None if a create was sent and the object has not been seen."""
    claim_id: str = ""
    managed_fields: frozenset[str] = frozenset()
    dead: str | None = None
    """Why it will never be usable again."""
    unfinished: str | None = None
    """The verb, "create" or "update", that was cut short."""
    deleting: bool = False
    """Whether a deletion had begun when the object was last seen."""
    lagging: bool = False
    """Whether a part, such as a fleet's member, still has old values. It is never stored."""
    prunable: bool = False
    """Whether it is the template of a slice that the program still declares. It is never stored."""

    @property
    def owner_tag(self) -> OwnerTag:
        return OwnerTag(self.owner, self.claim_id)

    def differ(self, desired: DesiredState[S] | None = None) -> Differ:
        return Differ(Location.of(self.id), self.managed_fields, (desired or self).defaulted)


class PartialError(HypercomputeError):
    """A failure that leaves something behind, which must go into the state."""

    def __init__(self, cause: Exception, stored: StoredState[Any, Any]) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.stored = stored


@dataclass
class Claims:
    """The objects that this run's resources still use, which no delete may remove."""

    released: set[str] = field(default_factory=set)
    """The owners whose objects this run has deleted, so that their creates are replacements."""
    _claim_ids: dict[tuple[str, str | None], set[str]] = field(default_factory=dict)

    def add(self, resource_id: str, uid: str | None, claim_id: str) -> None:
        self._claim_ids.setdefault((resource_id, uid), set()).add(claim_id)

    def by_another(self, resource_id: str, uid: str, claim_id: str) -> bool:
        return bool(self._claim_ids.get((resource_id, uid), set()) - {claim_id})
