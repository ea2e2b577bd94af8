"""The interface between a fleet and the API that its members are in."""

import abc
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core.gcp.connection import Cloud
from ..core.gcp.operations import Operation
from ..core.reconcile.lifecycle import Lifecycle, Observed
from ..core.schema.owner_tags import OwnerTag
from .member_specs import MemberSpec
from .model import Health, Offering


class Found(NamedTuple):
    """An object with a member's name."""

    id: str
    offering: Offering
    health: Health
    observed: Observed[Any, Any]
    worker_ips: list[str]


class Listing(NamedTuple):
    found: list[Found]
    calls: int


@dataclass
class MemberApi(abc.ABC):
    """Each call takes its own `cloud`, so that one silent zone has a time limit of its own."""

    project: str
    name: str
    owner_tag: OwnerTag
    wanted: Mapping[Offering, MemberSpec]
    managed: Collection[str]
    """The paths that the fleet sets on members, or has set on some."""

    @abc.abstractmethod
    def holds(self, resource_id: str) -> bool:
        """Whether the id is one of this API's."""

    @abc.abstractmethod
    def search(self, cloud: Cloud) -> tuple[set[str], set[str]]:
        """The project's zones that hold an object with a member's name, and those that did not answer."""

    @abc.abstractmethod
    def list_zone(self, cloud: Cloud, zone: str, known: Collection[str] | None) -> Listing:
        """`known` holds the ids of the fleet's members there. None means that there may be any."""

    @abc.abstractmethod
    def get(self, cloud: Cloud, resource_id: str) -> Found | None: ...

    @abc.abstractmethod
    def lifecycle(self, cloud: Cloud, resource_id: str) -> Lifecycle[Any, Any]: ...

    @abc.abstractmethod
    def lacks(self, cloud: Cloud, found: Found, wanted: MemberSpec) -> tuple[bool, bool]:
        """Whether a member lacks an edit that takes a new member, and whether one that is patched."""

    def prepare(self, cloud: Cloud, offering: Offering) -> Any:
        """The spec of a member at `offering`, once all that it refers to exists."""
        return self.wanted[offering].main

    def create(self, cloud: Cloud, spec: Any) -> Operation | None:
        return self.lifecycle(cloud, spec.resource_id()).create(spec, self.owner_tag)

    @abc.abstractmethod
    def patch(self, cloud: Cloud, found: Found) -> Operation | None: ...

    def tag_for(self, found: Found) -> OwnerTag:
        """The owner tag that a member should carry: its own, unless the fleet's stack has changed."""
        tag, owner = found.observed.owner_tag, self.owner_tag.owner
        return tag if tag and tag.owner == owner else OwnerTag.new(owner, after=tag)

    def has_dependencies(self) -> bool:
        """Whether this run may have made something for members to share."""
        return False

    def clean_up(self, cloud: Cloud, members: Collection[str], owners: Collection[str]) -> None:  # noqa: B027
        """Deletes what members shared, and `members` do not use."""
