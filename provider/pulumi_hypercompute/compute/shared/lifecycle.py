"""What the lifecycles of Compute Engine resources have in common."""

import abc
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from ...core.gcp.api_errors import Json
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.reconcile.gcloud import gcloud
from ...core.reconcile.lifecycle import Lifecycle, Listed, Observed, Phase, Read
from ...core.schema.owner_tags import split_description
from ...core.schema.references import last
from .api import Compute
from .spec import ComputeSpec, ComputeStatus

C = TypeVar("C", bound=ComputeSpec)
T = TypeVar("T", bound=ComputeStatus)


def observation(body: Json, spec: C, phase: Phase, detail: str, status: T, **more: Any) -> Observed[C, T]:
    return Observed(
        uid=str(body["id"]),
        owner_tag=split_description(body.get("description", ""))[1],
        phase=phase,
        detail=detail,
        spec=spec,
        status=status.replace(
            self_link=body.get("selfLink"), creation_timestamp=body.get("creationTimestamp")
        ),
        raw=body,
        created=body.get("creationTimestamp", ""),
        **more,
    )


class ComputeLifecycle(Lifecycle[C, T]):
    collection: ClassVar[str]
    command: ClassVar[str]
    """gcloud's group of commands for this resource."""

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud)
        self.compute = Compute(cloud)

    @abc.abstractmethod
    def interpret(self, resource_id: str, body: Json, spec: C | None, read: Read) -> Observed[C, T]: ...

    @abc.abstractmethod
    def size(self, spec: C) -> str:
        """What the object holds, in a few words."""

    def observe(self, resource_id: str, spec: C | None, read: Read) -> Observed[C, T] | None:
        if not (body := self.compute.watch(resource_id)):
            return None
        observed = self.interpret(resource_id, body, spec, read)
        deleting = read is Read.BEFORE_CREATE and self.compute.is_being_deleted(resource_id, observed.uid)
        return replace(observed, phase=Phase.DELETING) if deleting else observed

    def delete(self, observed: Observed[C, T], spec: C) -> Operation | None:
        return self.compute.delete(observed.spec.resource_id())

    def list_all(self, project: str) -> Iterator[Listed[C, T]]:
        for name, body in self.compute.everywhere(project, self.collection):
            observed = self.interpret(name, body, None, Read.FULL)
            command = gcloud(f"compute {self.command} delete", last(name), at=name)
            yield Listed(name, observed, self.size(observed.spec), command)


class ImmutableLifecycle(ComputeLifecycle[C, T]):
    """A resource that Google cannot change, its description included."""

    def observe(self, resource_id: str, spec: C | None, read: Read) -> Observed[C, T] | None:
        if (observed := super().observe(resource_id, spec, read)) is None:
            return None
        # It cannot drift, so any difference could only be Google's way of writing it.
        kept = spec if spec and read is Read.REFRESH else observed.spec
        return replace(observed, spec=kept, can_retag=False)
