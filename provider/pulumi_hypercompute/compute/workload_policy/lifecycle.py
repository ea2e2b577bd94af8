"""Creates, reads and deletes workload policies."""

from collections.abc import Iterator

from ...core.gcp.api_errors import Json
from ...core.gcp.operations import Operation
from ...core.reconcile.lifecycle import Listed, Observed, Phase, Read
from ...core.schema.owner_tags import OwnerTag
from ..shared.convert import from_json, identity, tagged_body
from ..shared.lifecycle import ImmutableLifecycle, observation
from ..shared.spec import ComputeStatus
from .spec import WorkloadPolicySpec

_PHASES = {"READY": Phase.READY, "DELETING": Phase.DELETING, "INVALID": Phase.DEAD, "EXPIRED": Phase.DEAD}


class WorkloadPolicyLifecycle(ImmutableLifecycle[WorkloadPolicySpec, ComputeStatus]):
    collection = WorkloadPolicySpec.collection
    command = "resource-policies"

    def interpret(
        self, resource_id: str, body: Json, spec: WorkloadPolicySpec | None, read: Read
    ) -> Observed[WorkloadPolicySpec, ComputeStatus]:
        live = from_json(WorkloadPolicySpec, body, **identity(WorkloadPolicySpec, resource_id, body))
        if "workloadPolicy" not in body:
            live.type = "another kind of resource policy"
        state = body.get("status", "READY")
        return observation(
            body,
            live,
            _PHASES.get(state, Phase.PENDING),
            state,
            ComputeStatus(),
            ready_without_operation=False,
        )

    def create(self, spec: WorkloadPolicySpec, owner_tag: OwnerTag) -> Operation:
        return self.compute.insert(spec.resource_id(), tagged_body(spec, owner_tag))

    def list_all(self, project: str) -> Iterator[Listed[WorkloadPolicySpec, ComputeStatus]]:
        return (each for each in super().list_all(project) if "workloadPolicy" in each.observed.raw)

    def size(self, spec: WorkloadPolicySpec) -> str:
        return spec.accelerator_topology or spec.type
