"""What the lifecycles of Compute Engine resources have in common."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

from ...core.gcp.api_errors import Json
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.reconcile.gcloud import gcloud
from ...core.reconcile.lifecycle import Lifecycle, Observed, Phase
from ...core.schema.owner_tags import split_description
from ...core.schema.references import last
from .api import Compute
from .spec import ComputeSpec, ComputeStatus

C = TypeVar("C", bound=ComputeSpec)


def observation(
    body: Json, spec: C, phase: Phase, detail: str, status: ComputeStatus, warnings: Sequence[str] = ()
) -> Observed[C]:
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
        warnings=warnings,
        created=body.get("creationTimestamp", ""),
    )


class ComputeLifecycle(Lifecycle[C]):
    collection: ClassVar[str]
    command: ClassVar[str]
    """gcloud's group of commands for this resource."""

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud)
        self.compute = Compute(cloud)

    @abc.abstractmethod
    def interpret(self, resource_id: str, body: Json, spec: C | None) -> Observed[C]: ...

    def observe(self, resource_id: str, spec: C | None) -> Observed[C] | None:
        body = self.compute.watch(resource_id)
        return self.interpret(resource_id, body, spec) if body else None

    def delete(self, observed: Observed[C], spec: C) -> Operation | None:
        return self.compute.delete(observed.spec.resource_id())

    def being_deleted(self, observed: Observed[C]) -> bool:
        return observed.phase is Phase.DELETING or self.compute.is_being_deleted(
            observed.spec.resource_id(), observed.uid
        )

    def list_all(self, project: str) -> Iterator[tuple[str, Observed[C]]]:
        for resource_id, body in self.compute.everywhere(project, self.collection):
            yield resource_id, self.interpret(resource_id, body, None)

    def removal_command(self, resource_id: str, observed: Observed[C]) -> list[str]:
        return gcloud(f"compute {self.command} delete", last(resource_id), at=resource_id)


class ImmutableLifecycle(ComputeLifecycle[C]):
    """For what Google has no way to change, its description included."""

    def can_retag(self, observed: Observed[C]) -> bool:
        return False

    def refreshed(self, observed: Observed[C], stored: C) -> C:
        # It is the same object, so any difference could only be Google's way of writing it.
        return stored
