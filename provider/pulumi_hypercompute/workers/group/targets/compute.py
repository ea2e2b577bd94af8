"""The hosts of an instance group, which counts as ready by the same rule as in InstanceGroup."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ....catalog import machines, shapes
from ....compute.instance_group.blocks import InstanceGroupStatus
from ....compute.instance_group.lifecycle import InstanceGroupLifecycle
from ....compute.shared.api import Compute
from ....core.gcp.api_errors import Json
from ....core.gcp.reading import unless_missing
from ....core.reconcile.lifecycle import Phase, Read
from ....core.schema.references import last
from ...shared import report as worker_report
from ..results import Problem
from .base import RECOVERY_HINT, Hardware, Host, Target, TargetStatus

_READS_AT_ONCE = 8


class GroupTarget(Target):
    @functools.cached_property
    def _groups(self) -> InstanceGroupLifecycle:
        return InstanceGroupLifecycle(self.cloud)

    def read(self) -> Json | None:
        return Compute(self.cloud).get(self.name)

    def check(self, found: Json) -> TargetStatus:
        group, short = self._groups.interpret(self.name, found, None, Read.FULL), last(self.name)
        assert isinstance(group.status, InstanceGroupStatus)
        vms, size = group.status.instances, group.spec.target_size or 0
        result = TargetStatus(
            hosts=[Host(f"{vm.name} ({vm.internal_ip})", vm.internal_ip or "", vm.id) for vm in vms],
            hardware=_hardware(group.spec.machine_type or "", group.status.running_chips // (size or 1)),
            problems=[*self._bad_vms()],
            warnings=[*group.warnings],
        )
        if not size:
            result.problems = [Problem(short, "running VMs", "a size of 0", RECOVERY_HINT, permanent=True)]
        elif group.phase is not Phase.READY:
            ended = group.phase is not Phase.PENDING
            result.problems.insert(
                0, Problem(short, "a ready group", group.detail, RECOVERY_HINT if ended else "", ended)
            )
        elif unread := [vm.name for vm in vms if not vm.internal_ip]:
            hint = "The caller needs the permission compute.instances.get."
            result.problems += [Problem(name, "an address", "none", hint, permanent=True) for name in unread]
        return result

    def _bad_vms(self) -> Iterator[Problem]:
        for vm in unless_missing(lambda: Compute(self.cloud).managed_instances(self.name)) or []:
            name, status = last(vm.get("instance") or vm["name"]), vm.get("instanceStatus")
            health = {check.get("detailedHealthState", "UNKNOWN") for check in vm.get("instanceHealth", [])}
            if status != "RUNNING":
                yield Problem(name, "RUNNING", status or "no VM yet")
            elif health - {"HEALTHY"}:
                yield Problem(name, "HEALTHY", ", ".join(sorted(health - {"HEALTHY"})))

    def reports(self, hosts: Sequence[Host]) -> list[str | None]:
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            return list(pool.map(self._report, hosts))

    def _report(self, host: Host) -> str | None:
        path = f"compute/v1/{host.source}/getGuestAttributes"
        answer = unless_missing(
            lambda: self.cloud.json("compute", "GET", path, variableKey=worker_report.PATH)
        )
        return answer.get("variableValue") if answer else None


def _hardware(machine_type: str, chips: int) -> Hardware:
    if machines.is_tpu(machine_type):
        generation = shapes.generation_of_machine(machine_type)
        return Hardware("TPU", chips, generation.name if generation else "")
    return Hardware("GPU", chips) if chips else Hardware()
