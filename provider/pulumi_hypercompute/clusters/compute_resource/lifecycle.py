"""The four verbs of a compute resource. Each is an edit of the cluster that holds it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from ...core.gcp.api_errors import ApiError, Cause
from ...core.gcp.operations import Operation
from ...core.reconcile.gcloud import gcloud
from ...core.reconcile.lifecycle import Observed, Phase
from ...core.schema.differ import Difference
from ...core.schema.owner_tags import Mark
from ...core.schema.references import Place, last
from ...errors import RefusedError
from ..shared.changes import nodes_of, under
from ..shared.draft import Draft
from ..shared.ids import NODE_SETS
from ..shared.lifecycle import ClusterEditor, condition, damage, require_unchanged
from ..shared.slurm import Nodes, mounted
from ..shared.view import COMPUTE, POOL_LABEL, Layout, Tag, machines
from .spec import ComputeResourceSpec, ComputeResourceStatus, OwnNodeSet

Found = Observed[ComputeResourceSpec]

_UNTAGGED = "0"
"""The serial of an entry that somebody else made. An adoption keeps it."""


def _observed(
    layout: Layout, name: str, asked: ComputeResourceSpec | None, operation: Operation | None = None
) -> Found | None:
    if (config := layout.compute().get(name)) is None:
        return None
    tag, (phase, detail) = layout.tags().get(name), condition(layout, operation)
    spec = ComputeResourceSpec(
        name=name, project=Place.of(layout.name).project, cluster=layout.name, config=config
    )
    if own := _own_node_set(layout, name, tag, asked):
        body = layout.node_sets()[own]
        spec.node_set = machines(OwnNodeSet, body).but(id=own)
        follows = asked and asked.node_set and not asked.node_set.storage_configs
        if follows and mounted(spec.node_set.storage_configs) == mounted(_usual(layout).storage_configs):
            spec.node_set.storage_configs = []
        joined = [each["id"] for each in layout.partitions if body["id"] in each.get("nodeSetIds", [])]
        spec.partition = asked.partition if asked and asked.partition in joined else next(iter(joined), "")
    return Observed(
        uid=f"{layout.uid}/{tag.serial if tag else _UNTAGGED}",
        mark=tag.mark if tag else None,
        phase=phase,
        detail=detail,
        spec=spec,
        status=ComputeResourceStatus(zone=config.zone),
        raw=layout.body,
        warnings=damage(phase, detail),
        created=tag.created if tag else "",
    )


def _usual(layout: Layout) -> Nodes:
    return machines(Nodes, {"storageConfigs": layout.usual_mounts()})


def _own_node_set(
    layout: Layout, name: str, tag: Tag | None, asked: ComputeResourceSpec | None
) -> str | None:
    """Others may run node sets on the same entry. The tag says which is ours; an adoption has to choose."""
    users = list(layout.users(name))
    if tagged := [user for user in users if tag and Tag.fingerprint(user) == tag.node_set]:
        return tagged[0]
    if asked and asked.node_set and asked.node_set.id in users:
        return asked.node_set.id
    return None if tag or (asked and not asked.node_set) else next(iter(users), None)


def _default_node_set(name: str) -> str:
    try:
        return NODE_SETS.clean(name)
    except ValueError:
        return NODE_SETS.naming.generate(name.rpartition("-")[0] or name, name)


def _write(
    draft: Draft,
    spec: ComputeResourceSpec,
    now: Found | None,
    changes: list[Difference],
    mark: Mark,
    serial: str,
) -> None:
    """Adds the resource to a draft, or with `now` applies `changes` to it."""
    name = spec.name or ""
    old = now.spec.node_set.id if now and now.spec.node_set else None
    new = (spec.node_set.id or old or _default_node_set(name)) if spec.node_set else None
    if old and new and not under(changes, "node_set", "id"):
        new = old
    if new and not draft.slurm:
        raise RefusedError(
            "node_set: the cluster does not run Slurm.", "Add Slurm to it, or leave node_set out."
        )
    if new != old and new in draft.node_sets():
        raise RefusedError(f'node_set.id: the cluster already has a node set "{new}".', "Pick another id.")
    if old and new != old:
        draft.drop_node_set(old)
    if not now or under(changes, "config"):
        draft.put(COMPUTE, name, spec.config, [each for key, each in draft.node_sets().items() if key == old])
    draft.labels[POOL_LABEL + name] = Tag(mark, serial, Tag.fingerprint(new or "")).written()
    if not (spec.node_set and new):
        return
    nodes = spec.node_set.but(storage_configs=spec.node_set.storage_configs or _usual(draft).storage_configs)
    draft.put_node_set(new, nodes, name, [change.path for change in under(changes, "node_set")])
    member, joined = draft.node_sets()[new]["id"], now.spec.partition if now else None
    moves = bool(under(changes, "partition"))
    if joined and moves:
        draft.set_members(joined, [each for each in draft.members(joined) if each != member])
    if (moves or new != old) and (partition := spec.partition if moves else joined or spec.partition):
        draft.set_members(partition, [*draft.members(partition), member])


class ComputeResourceLifecycle(ClusterEditor[ComputeResourceSpec]):
    billing: ClassVar[str] = "Its VMs may be billing."
    _going: Found | None = None

    def observe(self, resource_id: str, spec: ComputeResourceSpec | None) -> Found | None:
        self.api.version = spec.api_version if spec else "v1"
        cluster_name, _, name = resource_id.rsplit("/", 2)
        if (cluster := self.api.get(cluster_name)) is None:
            return None
        layout = Layout(cluster_name, cluster)
        if name not in layout.keys(COMPUTE):
            # The entry may leave the cluster's fields well before its VMs are gone.
            removing = cluster.get("reconciling") and self.api.started and not self.api.started.done
            return self._going if removing else None
        found = _observed(layout, name, spec, self.api.latest(cluster_name, cluster))
        if found:
            self.as_handed_back(found.spec)
        return found

    def create(self, spec: ComputeResourceSpec, mark: Mark) -> Operation:
        self.api.version, self._going = spec.api_version, None
        with self.api.turn(spec.cluster) as cluster:
            if cluster is None:
                raise RefusedError(f"The cluster {spec.cluster} does not exist.", "Check cluster=.")
            draft = Draft(spec.cluster, cluster, spec.config.zone)
            if spec.name in draft.keys(COMPUTE):
                raise ApiError(Cause.EXISTS, f'the cluster has a compute resource "{spec.name}"')
            _write(draft, spec, None, [], mark, Tag.new_serial(self.call.clock.now()))
            return self.api.patch(spec.cluster, *draft.patch())

    def update(
        self, found: Found, spec: ComputeResourceSpec, changes: list[Difference], mark: Mark
    ) -> Operation:
        name = found.spec.cluster
        with self.api.turn(name) as cluster:
            now = require_unchanged(found, _observed(Layout(name, cluster or {}), spec.name or "", spec))
            draft = Draft(name, now.raw, spec.config.zone)
            _write(draft, spec, now, changes, mark, now.uid.rpartition("/")[2])
            return self.hand_back(changes, self.api.patch(name, *draft.patch(again=self.retries(found))))

    def delete(self, found: Found, spec: ComputeResourceSpec) -> Operation:
        name, key = found.spec.cluster, found.spec.name or ""
        with self.api.turn(name) as cluster:
            now = require_unchanged(found, _observed(Layout(name, cluster or {}), key, spec))
            draft = Draft(name, now.raw)
            if now.spec.node_set:
                draft.drop_node_set(now.spec.node_set.id or "")
            draft.put(COMPUTE, key, None)
            draft.labels.pop(POOL_LABEL + key, None)
            operation = self.api.patch(name, *draft.patch())
        self._going = replace(now, phase=Phase.DELETING, detail="removing its nodes")
        return operation

    def survey(self, project: str) -> Iterator[tuple[str, Found]]:
        for name, cluster in self.api.in_project(project):
            layout = Layout(name, cluster)
            for pool in layout.tags():
                if found := _observed(layout, pool, None):
                    yield found.spec.resource_id(), found

    def size(self, found: Found) -> str:
        config, nodes = found.spec.config, found.spec.node_set
        return (
            f"{config.capacity} {config.machine_type}".strip()
            + f", {nodes_of(nodes) if nodes else 'no nodes'}"
        )

    def removal_command(self, resource_id: str, found: Found) -> list[str]:
        spec, layout = found.spec, Layout(found.spec.cluster, found.raw)
        flags = [
            f"--remove-{spec.config.capacity}-instances={layout.keys(COMPUTE)[spec.name or '']}",
            f"--remove-labels={POOL_LABEL}{spec.name}",
        ]
        if spec.node_set:
            member = layout.node_sets()[spec.node_set.id or ""]["id"]
            flags.append(f"--remove-slurm-node-sets={member}")
            for partition in (each for each in layout.partitions if member in each.get("nodeSetIds", [])):
                rest = ",".join(each for each in partition["nodeSetIds"] if each != member)
                kept = f"--update-slurm-partitions=id={partition['id']},nodeSetIds=[{rest}]"
                flags.append(kept if rest else f"--remove-slurm-partitions={partition['id']}")
            left = [each["id"] for each in layout.partitions if each.get("nodeSetIds") != [member]]
            if layout.slurm.get("defaultPartition") not in (None, *left):
                flags.append(f"--slurm-default-partition={next(iter(left), '')}")
        verb = "cluster-director clusters update"
        return [*gcloud(verb, last(spec.cluster), at=resource_id, scope="location"), *flags]
