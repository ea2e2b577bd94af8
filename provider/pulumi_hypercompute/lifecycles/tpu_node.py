"""The four verbs of a TPU node."""

from __future__ import annotations

from collections.abc import Iterator

from ..cloud.failures import ApiError, Cause, Json
from ..cloud.operations import Operation
from ..cloud.tpu import Tpu
from ..cloud.tpu_nodes import disk_bodies, node_body, node_fields, node_status
from ..errors import HypercomputeError
from ..specs.differ import Difference
from ..specs.marks import Mark, split_labels
from ..specs.node_fields import NodeFields
from ..specs.references import Place, last
from ..specs.tpu_node import TpuNodeSpec
from .base import Lifecycle, Observed, Phase, edited

# Any other state, a new one too, is taken to pass.
_PHASES = {
    "READY": Phase.READY,
    "STOPPED": Phase.READY,
    "PREEMPTED": Phase.DEAD,
    "TERMINATED": Phase.DEAD,
    "DELETING": Phase.DELETING,
}


def node_phase(node: Json) -> Phase:
    return _PHASES.get(node.get("state", ""), Phase.PENDING)


def node_warnings(node: Json) -> list[str]:
    name, state, health = last(node.get("name", "")), node.get("state"), str(node.get("health", ""))
    if state == "READY" and health.startswith(("UNHEALTHY", "TIMEOUT")):
        return [f"The health of {name} is {health}. {node.get('healthDescription', '')}".strip()]
    if state == "STOPPED" and node.get("schedulingConfig", {}).get("spot"):
        return [
            "It is STOPPED, and Google cannot restart a spot node. `pulumi up --replace URN` makes a new one."
        ]
    return []


def observed_node(resource_id: str, node: Json) -> Observed[TpuNodeSpec]:
    place, status = Place.of(resource_id), node_status(node)
    spec = TpuNodeSpec(
        name=resource_id.rsplit("/", 1)[1],
        project=place.project,
        zone=place.location,
        desired_state="stopped" if status.state in ("STOPPED", "STOPPING") else "running",
        **node_fields(node),
    )
    return Observed(
        uid=str(node.get("id") or node.get("createTime")),
        mark=split_labels(node.get("labels", {}))[1],
        phase=node_phase(node),
        detail=f"{status.state} in {place.location}",
        spec=spec,
        status=status,
        raw=node,
        warnings=node_warnings(node),
        created=node.get("createTime", ""),
    )


def node_patch(node: Json, spec: NodeFields, changes: list[Difference], mark: Mark) -> tuple[Json, list[str]]:
    """The body and exact mask that apply `changes` and `mark` to a live node."""
    fields = {change.path[0] for change in changes}
    labels = edited(node.get("labels", {}), changes, "labels") | mark.labels()
    if labels != node.get("labels", {}):
        fields.add("labels")
    parts: dict[str, Json] = {
        "description": {"description": spec.description},
        "tags": {"tags": list(dict.fromkeys(spec.tags))},
        "labels": {"labels": labels},
        "metadata": {"metadata": edited(node.get("metadata", {}), changes, "metadata")},
        "data_disks": {"dataDisks": disk_bodies(spec)},
        "network_config.enable_external_ips": {
            "networkConfig": {"enableExternalIps": spec.network_config.enable_external_ips}
        },
    }
    mask = [path for path in parts if path.partition(".")[0] in fields]
    return {key: value for path in mask for key, value in parts[path].items()}, mask


def _refused_while(error: ApiError, state: str) -> bool:
    return f"update is not supported while in state {state}" in error.said


def explain_tpu_error(tpu: Tpu, error: ApiError, spec: NodeFields) -> ApiError:
    if error.cause is Cause.RESERVATION and spec.capacity != "reserved":
        hint = "No reservation was asked for: Google says this when a zone is full. Try later or elsewhere."
        return error.recast(Cause.STOCKOUT, hint)
    if _refused_while(error, "PREEMPTED"):
        return error.recast(
            Cause.STOCKOUT, "Google took the node back before it was done. Try later or elsewhere."
        )
    if _refused_while(error, "STOPPED"):
        return error.recast(
            error.cause, 'Set desired_state="running" along with the edit, and stop it afterwards.'
        )
    if error.cause is not Cause.QUOTA or "queued requests" in error.hint:
        return error
    try:
        requests = tpu.list_all(spec.resource_id().rsplit("/", 2)[0], "queuedResources")
    except HypercomputeError:
        return error
    dead = [
        _sized(found) for found in requests if found.get("state", {}).get("state") in ("FAILED", "SUSPENDED")
    ]
    hint = f"{error.hint} These dead queued requests hold quota until they are deleted: {', '.join(dead)}."
    return error.recast(Cause.QUOTA, hint) if dead else error


def _sized(request: Json) -> str:
    sizes = [
        f"{spec.get('multisliceParams', {}).get('nodeCount', 1)} x "
        + spec.get("node", {}).get("acceleratorType", "?")
        for spec in request.get("tpu", {}).get("nodeSpec", [])
    ]
    return f"{last(request['name'])} ({request['state']['state']}, {', '.join(sizes)})"


class TpuNodeLifecycle(Lifecycle[TpuNodeSpec]):
    set_after_create = ("desired_state",)
    _marks_stopped_nodes = True
    """Until Google says otherwise: whether a stopped node takes an update is not documented."""

    @property
    def tpu(self) -> Tpu:
        return Tpu(self.cloud)

    def observe(self, resource_id: str, spec: TpuNodeSpec | None) -> Observed[TpuNodeSpec] | None:
        node = self.tpu.get(resource_id)
        return observed_node(resource_id, node) if node else None

    def create(self, spec: TpuNodeSpec, mark: Mark) -> Operation:
        return self.tpu.create_node(spec.resource_id(), node_body(spec, mark))

    def can_mark(self, found: Observed[TpuNodeSpec]) -> bool:
        return self._marks_stopped_nodes or found.spec.desired_state != "stopped"

    def update(
        self, found: Observed[TpuNodeSpec], spec: TpuNodeSpec, changes: list[Difference], mark: Mark
    ) -> Operation | None:
        name = found.spec.resource_id()
        body, mask = node_patch(found.raw, spec, changes, mark)
        switches = any(change.path == ("desired_state",) for change in changes)
        # Edits go after a start and before a stop, when they are sure to be taken.
        if switches and found.spec.desired_state == "stopped":
            return self.tpu.start_node(name)
        if switches and not mask:
            return self.tpu.stop_node(name)
        try:
            return self.tpu.update_node(name, body, mask)
        except ApiError as error:
            if changes or not _refused_while(error, "STOPPED"):
                raise
            self._marks_stopped_nodes = False
            return None

    def delete(self, found: Observed[TpuNodeSpec], spec: TpuNodeSpec) -> Operation:
        return self.tpu.delete_node(found.spec.resource_id())

    def explain(self, error: ApiError, spec: TpuNodeSpec) -> ApiError:
        return explain_tpu_error(self.tpu, error, spec)

    def survey(self, project: str) -> Iterator[tuple[str, Observed[TpuNodeSpec]]]:
        for parent in self.tpu.locations(project):
            for node in self.tpu.list_all(parent, "nodes"):
                if "queuedResource" not in node:
                    resource_id = f"{parent}/nodes/{last(node['name'])}"
                    yield resource_id, observed_node(resource_id, node)

    def size(self, found: Observed[TpuNodeSpec]) -> str:
        return f"{found.spec.accelerator_type}, {found.spec.chips or '?'} chips"

    def removal_command(self, resource_id: str, found: Observed[TpuNodeSpec]) -> list[str]:
        where = [f"--project={found.spec.project}", f"--zone={found.spec.zone}"]
        return ["gcloud", "compute", "tpus", "tpu-vm", "delete", last(resource_id), *where]
