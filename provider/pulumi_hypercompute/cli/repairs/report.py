"""Tells Google that a VM's host is faulty, so that it is repaired."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from ...catalog import machines
from ...compute.shared.api import Compute
from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.schema.losses import Loss, Lost
from ...core.schema.mapper import dig
from ...errors import RefusedError
from ..live import MISSING
from .base import STOPPED, Outcome, Remedy

_FAMILIES = ("A3 High", "A3 Edge", "A3 Mega", "A3 Ultra", "A4", "A4X", "A4X Max")
_LONGEST_REPAIR_DAYS = 14


@dataclass
class Report(Remedy):
    cause: ClassVar[str] = "The report"

    behavior: str = "BEHAVIOR_UNSPECIFIED"
    description: str = ""
    _went_down: bool = False

    def check(self) -> None:
        family = machines.family(self.machine_type)
        if self.is_node:
            why = "The Cloud TPU API takes no report of a faulty host"
        elif family.name and family.name not in _FAMILIES and family.accelerator != "TPU":
            why = "Google takes a report only for TPUs, and for GPU machines from A3 High with 8 GPUs on"
        elif dig(self.host.raw, "scheduling", "provisioningModel") != "RESERVATION_BOUND":
            why = "Google takes a report only for a VM with the provisioning model RESERVATION_BOUND"
        elif not self.host.running:
            why = f"Google takes a report only for a running VM, and this one is {self.host.state}"
        else:
            return
        raise RefusedError(f"{why}. {self.host.name} was left alone.", self.alternative())

    def losses(self) -> Iterator[Loss]:
        yield self.downtime()
        yield from self.local_ssds()
        yield self.loss(Lost.REPAIR_TIME, _LONGEST_REPAIR_DAYS, self.host.name, certain=False)

    def notes(self) -> Iterator[str]:
        yield "Google takes 10 to 12 minutes to accept a report, while the VM runs on."
        if self.takes_slice:
            yield "The slice then stays FAILED until it is replaced."
        elif not self.restarts:
            yield "The VM has no automatic restart, so it will stay stopped unless its group repairs it."

    def start(self, cloud: Cloud) -> Operation:
        reason = {"behavior": self.behavior} | ({"description": self.description} if self.description else {})
        body = {"disruptionSchedule": "IMMEDIATE", "faultReasons": [reason]}
        return Compute(cloud).post(self.host.id, "reportHostAsFaulty", body)

    def poll(self, cloud: Cloud, operation: Operation) -> Outcome | Pending:
        name, vm = self.host.name, Compute(cloud).get(self.host.id)
        state = vm["status"] if vm else MISSING
        self._went_down |= state != "RUNNING" or self.has_booted(vm or {})
        # Deleting the VM fails the report, so a VM that is gone is no sign of success.
        if operation.error and not (vm and self._went_down):
            raise operation.error
        if not operation.done:
            return Pending("Google is examining the report")
        if not self._went_down:
            return Pending("waiting for Google to stop the VM")
        taken = f"Google has taken the host of {name} for repair"
        if self.takes_slice:
            return Outcome(state, f"{taken}, which fails the slice. {self.replacement()}")
        if state == "RUNNING":
            return Outcome(state, f"Google has accepted the report, and {name} is RUNNING again.")
        if state in (*STOPPED, MISSING) and not self.restarts:
            return Outcome(state, f"{taken}, and the VM is {state}. {self.alternative()}")
        return Pending(f"{state}, while Google repairs the host")
