"""The four verbs of a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from ...core.gcp.operations import Operation
from ...core.reconcile.gcloud import gcloud
from ...core.reconcile.lifecycle import Observed, edited
from ...core.schema.differ import Difference
from ...core.schema.owner_tags import OwnerTag, split_labels
from ...core.schema.references import last
from ...core.schema.values import counted
from ..shared.api import Clusters
from ..shared.changes import nodes_of
from ..shared.draft import Draft
from ..shared.lifecycle import ClusterEditor, condition, damage, require_unchanged
from ..shared.view import ClusterView
from .changes import refuse_unsafe, stored_data
from .convert import cluster_body, cluster_spec, cluster_status, edit_cluster, zone_of
from .spec import ClusterSpec


def _observed(
    view: ClusterView, asked: ClusterSpec | None, operation: Operation | None
) -> Observed[ClusterSpec]:
    spec, (phase, detail) = cluster_spec(view, asked), condition(view, operation)
    return Observed(
        uid=view.uid,
        owner_tag=split_labels(view.body.get("labels", {}))[1],
        phase=phase,
        detail=detail,
        spec=spec,
        status=cluster_status(view),
        raw=view.body,
        warnings=[*damage(phase, detail), *_undeclared(spec, asked)],
        created=view.body.get("createTime", ""),
    )


def _undeclared(live: ClusterSpec, asked: ClusterSpec | None) -> Iterator[str]:
    """Nodes that no resource answers for: added by hand, or by a killed run whose edit was then undone."""
    if asked and live.slurm:
        declared = {node_set.id for node_set in asked.slurm.node_sets} if asked.slurm else set()
        for node_set in live.slurm.node_sets:
            if node_set.id not in declared:
                nodes = nodes_of(node_set)
                yield f'Node set "{node_set.id}" ({nodes}) is not in the program, and is left running.'


class ClusterLifecycle(ClusterEditor[ClusterSpec]):
    billing: ClassVar[str] = "Its VMs and storage may be billing."

    def observe(self, resource_id: str, spec: ClusterSpec | None) -> Observed[ClusterSpec] | None:
        self.api.version = spec.api_version if spec else "v1"
        if (cluster := self.api.get(resource_id)) is None:
            return None
        observed = _observed(ClusterView(resource_id, cluster), spec, self.api.latest(resource_id, cluster))
        self.clear_reset_fields(observed.spec)
        return observed

    def create(self, spec: ClusterSpec, owner_tag: OwnerTag) -> Operation:
        self.api.version = spec.api_version
        return self.api.create(spec.resource_id(), cluster_body(spec, owner_tag))

    def update(
        self,
        observed: Observed[ClusterSpec],
        spec: ClusterSpec,
        changes: list[Difference],
        owner_tag: OwnerTag,
    ) -> Operation:
        name = observed.spec.resource_id()
        with self.api.turn(name) as cluster:
            now = require_unchanged(
                observed, _observed(ClusterView(name, cluster), spec, None) if cluster else None
            )
            # Preview judged by the state. What would be deleted is decided by the cluster as it is now.
            refuse_unsafe(now.spec, spec, changes)
            draft = Draft(name, now.raw, zone_of(spec))
            edit_cluster(draft, spec, changes)
            labels = edited(draft.labels, changes, "labels") | owner_tag.labels()
            draft.labels.clear()
            draft.labels |= labels
            return self.record_reset_fields(
                changes, self.api.patch(name, *draft.patch(again=self.retries(observed)))
            )

    def delete(self, observed: Observed[ClusterSpec], spec: ClusterSpec) -> Operation:
        # The state knows nothing of storage that others added, and Google deletes that too.
        if blocker := spec.replace(storage_resources=observed.spec.storage_resources).delete_blocker():
            raise blocker
        return self.api.delete(observed.spec.resource_id())

    def list_all(self, project: str) -> Iterator[tuple[str, Observed[ClusterSpec]]]:
        for name, cluster in self.api.in_project(project):
            yield (
                name,
                _observed(ClusterView(name, cluster), None, Clusters(self.cloud).latest(name, cluster)),
            )

    def size(self, observed: Observed[ClusterSpec]) -> str:
        slurm = observed.spec.slurm
        parts = [
            counted(observed.spec.static_nodes(), "static node"),
            counted(slurm.login_nodes.count if slurm else 0, "login node"),
        ]
        data = stored_data(observed.spec.storage_resources.values())
        return ", ".join(parts) + (f"; removing it erases {data}" if data else "")

    def removal_command(self, resource_id: str, observed: Observed[ClusterSpec]) -> list[str]:
        return gcloud("cluster-director clusters delete", last(resource_id), at=resource_id, scope="location")
