"""The hosts of TPU nodes and queued resources."""

from collections import Counter
from collections.abc import Sequence

from ....core.gcp.api_errors import Json
from ....core.schema.references import last
from ....core.schema.values import counted
from ....tpu.node.convert import node_status
from ....tpu.queued_resource.api import TpuQueue
from ....tpu.queued_resource.convert import failure_of, node_names
from ....tpu.shared.api import Tpu
from ....tpu.shared.convert import state_of
from ....tpu.shared.lookups import guest_attributes
from ....tpu.shared.spec import known_shape
from ...shared import report as worker_report
from ..results import Problem
from .base import RECOVERY_HINT, Hardware, Host, Target, TargetStatus

_NODE_FINAL_STATES = ("PREEMPTED", "TERMINATED", "DELETING", "STOPPED", "STOPPING")
_QUEUE_FINAL_STATES = ("FAILED", "SUSPENDING", "SUSPENDED", "DELETING")


class NodeTarget(Target):
    def read(self) -> Json | None:
        return Tpu(self.cloud).get(self.name)

    def check(self, found: Json) -> TargetStatus:
        return _check_node(self.name, found)

    def reports(self, hosts: Sequence[Host]) -> list[str | None]:
        reports = []
        for node, workers in Counter(host.source for host in hosts).items():
            found = guest_attributes(self.cloud, node, f"{worker_report.NAMESPACE}/", [*range(workers)])
            reports += [attributes.get(worker_report.PATH) for attributes in found.values()]
        return reports


class QueuedResourceTarget(NodeTarget):
    def check(self, found: Json) -> TargetStatus:
        if (state := state_of(found)) != "ACTIVE":
            reason = failure_of(found).get("message")
            ended = state in _QUEUE_FINAL_STATES
            detail = f"{state} ({reason})" if reason else state
            return TargetStatus(
                problems=[Problem(last(self.name), "ACTIVE", detail, RECOVERY_HINT if ended else "", ended)]
            )
        parent = self.name.rsplit("/", 2)[0]
        nodes = {last(node["name"]): node for node in TpuQueue(Tpu(self.cloud)).nodes(self.name, found)}
        result = TargetStatus()
        for name in node_names(found):
            if name not in nodes:
                result.problems.append(Problem(name, "a READY node", "none", RECOVERY_HINT))
                continue
            part = _check_node(f"{parent}/nodes/{name}", nodes[name])
            result.hosts += part.hosts
            result.problems += part.problems
            result.warnings += part.warnings
            result.hardware = part.hardware
        return result


def _check_node(name: str, node: Json) -> TargetStatus:
    short, status = last(name), node_status(node)
    shape = known_shape(node.get("acceleratorType", ""), node.get("acceleratorConfig", {}).get("topology"))
    ips = status.worker_ips
    result = TargetStatus(
        hosts=[Host(f"{short} worker {index} ({ip})", ip, name) for index, ip in enumerate(ips)],
        hardware=Hardware("TPU", shape.chips_per_host, shape.generation) if shape else Hardware("TPU"),
    )
    if status.state != "READY":
        ended = status.state in _NODE_FINAL_STATES
        result.problems.append(
            Problem(short, "READY", str(status.state), RECOVERY_HINT if ended else "", ended)
        )
    elif not ips or (shape and len(ips) != shape.hosts):
        result.problems.append(
            Problem(short, counted(shape.hosts, "host") if shape else "hosts", str(len(ips)))
        )
    elif status.health in (None, "HEALTH_UNSPECIFIED"):
        result.warnings.append(f"Google reports no health for {short}.")
    elif status.health != "HEALTHY":
        details = "; ".join(filter(None, [status.health_description, *status.symptoms]))
        result.problems.append(Problem(short, "HEALTHY", f"{status.health}{details and f' ({details})'}"))
    return result
