"""What the lifecycles of TPU nodes and of queued resources have in common."""

from ...core.gcp.api_errors import ApiError, Cause, Json
from ...core.reconcile.lifecycle import Phase, edited
from ...core.schema.differ import Difference
from ...core.schema.mapper import to_json
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ...errors import HypercomputeError
from .api import Tpu
from .convert import state_of
from .spec import NodeFields

# Any other state, a new one too, is taken to be transient.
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
            f"{name} is STOPPED, and Google cannot restart a spot node. `pulumi up --replace URN` renews it."
        ]
    return []


def node_patch(
    node: Json, spec: NodeFields, changes: list[Difference], owner_tag: OwnerTag
) -> tuple[Json, list[str]]:
    """The body and exact mask that apply `changes` and `owner_tag` to a live node."""
    fields = {change.path[0] for change in changes}
    labels = edited(node.get("labels", {}), changes, "labels") | owner_tag.labels()
    if labels != node.get("labels", {}):
        fields.add("labels")
    parts: dict[str, Json] = {
        "description": {"description": spec.description},
        "tags": {"tags": list(dict.fromkeys(spec.tags))},
        "labels": {"labels": labels},
        "metadata": {"metadata": edited(node.get("metadata", {}), changes, "metadata")},
        "data_disks": {"dataDisks": [to_json(disk, spec.location()) for disk in spec.data_disks]},
        "network_config.enable_external_ips": {
            "networkConfig": {"enableExternalIps": spec.network_config.enable_external_ips}
        },
    }
    mask = [path for path in parts if path.partition(".")[0] in fields]
    return {key: value for path in mask for key, value in parts[path].items()}, mask


def refused_while(error: ApiError, state: str) -> bool:
    return f"update is not supported while in state {state}" in error.api_message


def explain_tpu_error(tpu: Tpu, error: ApiError, spec: NodeFields) -> ApiError:
    if error.cause is Cause.RESERVATION and spec.capacity != "reserved":
        hint = "No reservation was asked for: Google says this when a zone is full. Try later or elsewhere."
        return error.with_cause(Cause.STOCKOUT, hint)
    if refused_while(error, "PREEMPTED"):
        return error.with_cause(
            Cause.STOCKOUT, "Google took the node back before it was done. Try later or elsewhere."
        )
    if refused_while(error, "STOPPED"):
        return error.with_cause(
            error.cause, 'Set desired_state="running" along with the edit, and stop it afterwards.'
        )
    if error.cause is not Cause.QUOTA:
        return error
    try:
        in_zone = tpu.list_all(spec.resource_id().rsplit("/", 2)[0], "queuedResources")
    except HypercomputeError:
        return error
    dead = [_summary(queued) for queued in in_zone if state_of(queued) in ("FAILED", "SUSPENDED")]
    hint = f"{error.hint} These dead queued resources hold quota until they are deleted: {', '.join(dead)}."
    return error.with_cause(Cause.QUOTA, hint) if dead else error


def _summary(queued: Json) -> str:
    sizes = [
        f"{spec.get('multisliceParams', {}).get('nodeCount', 1)} x "
        + spec.get("node", {}).get("acceleratorType", "?")
        for spec in queued.get("tpu", {}).get("nodeSpec", [])
    ]
    return f"{last(queued['name'])} ({state_of(queued)}, {', '.join(sizes)})"
