"""What a resource supplies to the driver."""

from __future__ import annotations

import abc
import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from ..gcp.api_errors import ApiError, Json
from ..gcp.connection import Cloud
from ..gcp.operations import Operation
from ..schema.differ import Difference
from ..schema.fields import Block
from ..schema.owner_tags import OwnerTag
from ..schema.spec import CloudSpec, Spec

S = TypeVar("S", bound=CloudSpec)
A = TypeVar("A", bound=Spec)


class Phase(enum.Enum):
    READY = enum.auto()
    """Usable, or as far along as the spec asks to wait for."""
    PENDING = enum.auto()
    """On its way there, or healing by itself."""
    BROKEN = enum.auto()
    """It will not get there unaided, so a wait fails at once. An edit may cure it."""
    DEAD = enum.auto()
    """It will never be usable again, so the next preview plans a replacement."""
    DELETING = enum.auto()


@dataclass(frozen=True, kw_only=True)
class Observed(Generic[S]):
    """An object as the cloud reports it."""

    uid: str
    """What tells it from an earlier or later object of the same name."""
    owner_tag: OwnerTag | None
    phase: Phase
    detail: str
    """Its state in a few words, for the status row and for errors. Keep it free of running counters."""
    spec: S
    """Its fields in the spec's terms, whoever set them, without the mark. Local fields do not matter."""
    status: Block
    raw: Json
    warnings: Sequence[str] = ()
    """Shown when a create, update or refresh ends."""
    created: str = ""
    """When it was created, in RFC 3339."""


class Lifecycle(abc.ABC, Generic[S]):
    """The four verbs of a cloud resource. Each sends its request and returns; the driver does the waiting."""

    ready_without_operation: ClassVar[bool] = True
    """Whether the object alone shows that it is ready. If not, its operation is followed to the end too."""
    atomic_update: ClassVar[bool] = True
    """Whether an update that fails has changed nothing that a read would miss."""
    set_after_create: ClassVar[tuple[str, ...]] = ()
    """Fields that a create request cannot carry, which an update then applies."""
    billing: ClassVar[str] = "It may be billing."
    """What a user should know about cost when it is left unfinished."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.call = cloud.call

    @abc.abstractmethod
    def observe(self, resource_id: str, spec: S | None) -> Observed[S] | None:
        """Reads the object, without waiting. `spec` says what ready means; `.get()` has none."""

    @abc.abstractmethod
    def create(self, spec: S, owner_tag: OwnerTag) -> Operation | None: ...

    def update(
        self, observed: Observed[S], spec: S, changes: list[Difference], owner_tag: OwnerTag
    ) -> Operation | None:
        """Applies all or some of `changes`, and writes `mark` if it can carry one.

        The driver calls it again, with a fresh read, until nothing is left. `changes` may be empty when
        only the mark is due.
        """
        raise NotImplementedError

    @abc.abstractmethod
    def delete(self, observed: Observed[S], spec: S) -> Operation | None:
        """Takes the next step towards deletion. The driver calls it again while the object remains."""

    def can_retag(self, observed: Observed[S]) -> bool:
        """Whether an update can write a new mark."""
        return True

    def editable(self, observed: Observed[S]) -> bool:
        """Whether Google takes an update now. The driver waits until it does."""
        return observed.phase in (Phase.READY, Phase.BROKEN)

    def refreshed(self, observed: Observed[S], stored: S) -> S:
        """The fields as a refresh should record them, where some movement is no drift."""
        return observed.spec

    def being_deleted(self, observed: Observed[S]) -> bool:
        """Asked only before a create, so it may cost a call where the object itself does not show it."""
        return observed.phase is Phase.DELETING

    def retries(self, observed: Observed[S]) -> bool:
        """Whether an update with no changes is due, because it sends failed work again."""
        return False

    def explain(self, error: ApiError, spec: S) -> ApiError:
        """`error`, with a better cause or next step where the request sheds light on it."""
        return error

    def list_all(self, project: str) -> Iterable[tuple[str, Observed[S]]]:
        """Every object of this kind in a project, with its id."""
        return ()

    def size(self, observed: Observed[S]) -> str:
        """What the object holds, in a few words."""
        return ""

    def removal_command(self, resource_id: str, observed: Observed[S]) -> list[str]:
        """The gcloud command that deletes the object."""
        return []


class Action(abc.ABC, Generic[A]):
    """A resource that owns no cloud object: it runs on create and on update, and deleting it forgets it."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.call = cloud.call

    @abc.abstractmethod
    def run(self, spec: A, previous: Any | None) -> Block:
        """Does the work and returns the status. `previous` is the stored status, on an update."""

    def holds(self, spec: A, status: Any) -> bool:
        """Whether the stored result still stands. If not, a refresh drops it and the next `up` runs again."""
        return True

    def resource_id(self, spec: A, owner: str) -> str:
        return owner


def edited(live: Mapping[str, str], changes: Iterable[Difference], *path: str) -> dict[str, str]:
    """A live map with just the changed keys under `path` set or removed."""
    result = dict(live)
    for change in changes:
        if change.path[:-1] == path and change.new is None:
            result.pop(change.path[-1], None)
        elif change.path[:-1] == path:
            result[change.path[-1]] = change.new
    return result
