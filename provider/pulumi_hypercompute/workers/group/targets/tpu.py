"""The hosts of TPU nodes and queued requests."""

from collections import Counter
from collections.abc import Sequence

from ....core.gcp.api_errors import Json
from ....core.schema.references import last
from ....core.schema.values import counted
from ....tpu.node.convert import node_status
from ....tpu.queued_resource.api import TpuQueue, failure_of, node_names
from ....tpu.shared.api import Tpu
from ....tpu.shared.convert import state_of
from ....tpu.shared.lookups import guest_attributes
from ....tpu.shared.spec import known_shape
from ...shared import report as worker_report
from ..findings import Finding
from .base import RENEW, Hardware, Host, Survey, Target

_NODE_ENDS = ("PREEMPTED", "TERMINATED", "DELETING", "STOPPED", "STOPPING")
_REQUEST_ENDS = ("FAILED", "SUSPENDING", "SUSPENDED", "DELETING")


class NodeTarget(Target):
    def read(self) -> Json | None:
        return Tpu(self.cloud).get(self.name)

    def survey(self, found: Json) -> Survey:
        return _survey_node(self.name, found)

    def reports(self, hosts: Sequence[Host]) -> list[str | None]:
        reports = []
        for node, workers in Counter(host.source for host in hosts).items():
            found = guest_attributes(self.cloud, node, f"{worker_report.NAMESPACE}/", [*range(workers)])
            reports += [attributes.get(worker_report.PATH) for attributes in found.values()]
        return reports


class RequestTarget(NodeTarget):
    def survey(self, found: Json) -> Survey:
        if (word := state_of(found)) != "ACTIVE":
            reason = failure_of(found).get("message")
            ended = word in _REQUEST_ENDS
            api_message = f"{word} ({reason})" if reason else word
            return Survey(
                findings=[Finding(last(self.name), "ACTIVE", api_message, RENEW if ended else "", ended)]
            )
        parent = self.name.rsplit("/", 2)[0]
        nodes = {last(node["name"]): node for node in TpuQueue(Tpu(self.cloud)).nodes(self.name, found)}
        whole = Survey()
        for name in node_names(found):
            if name not in nodes:
                whole.findings.append(Finding(name, "a READY node", "none", RENEW))
                continue
            part = _survey_node(f"{parent}/nodes/{name}", nodes[name])
            whole.hosts += part.hosts
            whole.findings += part.findings
            whole.warnings += part.warnings
            whole.hardware = part.hardware
        return whole


def _survey_node(name: str, node: Json) -> Survey:
    short, status = last(name), node_status(node)
    shape = known_shape(node.get("acceleratorType", ""), node.get("acceleratorConfig", {}).get("topology"))
    ips = status.worker_ips
    survey = Survey(
        hosts=[Host(f"{short} worker {index} ({ip})", ip, name) for index, ip in enumerate(ips)],
        hardware=Hardware("TPU", shape.chips_per_host, shape.generation) if shape else Hardware("TPU"),
    )
    if status.state != "READY":
        ended = status.state in _NODE_ENDS
        survey.findings.append(Finding(short, "READY", str(status.state), RENEW if ended else "", ended))
    elif not ips or (shape and len(ips) != shape.hosts):
        survey.findings.append(
            Finding(short, counted(shape.hosts, "host") if shape else "hosts", str(len(ips)))
        )
    elif status.health in (None, "HEALTH_UNSPECIFIED"):
        survey.warnings.append(f"Google reports no health for {short}.")
    elif status.health != "HEALTHY":
        details = "; ".join(filter(None, [status.health_description, *status.symptoms]))
        survey.findings.append(Finding(short, "HEALTHY", f"{status.health}{details and f' ({details})'}"))
    return survey
