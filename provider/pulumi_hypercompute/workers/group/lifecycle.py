"""The gate: probes until every host passes, a fault proves lasting, or the time is up."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.reconcile.lifecycle import Action
from ...core.schema.values import counted, elapsed
from ...errors import HypercomputeError, TimedOutError
from ..shared import report as worker_report
from .findings import Finding, Round, Wanted, explain
from .probes.complete_group import complete_group
from .probes.get_status import StatusProbe
from .probes.guest_attributes import GuestAttributesProbe
from .spec import WorkerDevice, WorkerGroupSpec, WorkerGroupStatus
from .targets.base import Survey, Target
from .targets.compute import GroupTarget
from .targets.tpu import NodeTarget, RequestTarget

_STATUS_SECONDS = 10
_GROUP_SECONDS = 30
_TARGETS: dict[str, Callable[[Cloud, str], Target]] = {
    "nodes": NodeTarget,
    "queuedResources": RequestTarget,
    "instanceGroupManagers": GroupTarget,
}


class WorkerGroupLifecycle(Action[WorkerGroupSpec]):
    def run(self, spec: WorkerGroupSpec, previous: WorkerGroupStatus | None) -> WorkerGroupStatus:
        status = ReadinessCheck(self.cloud, spec).wait()
        before = {(each.worker, each.name): each.incarnation for each in previous.devices} if previous else {}
        changed = {
            d.worker for d in status.devices if before.get((d.worker, d.name)) not in (None, d.incarnation)
        }
        if changed:
            workers = ", ".join(map(str, sorted(changed)))
            self.call.info(f"Restarted or replaced since the gate last passed: worker {workers}.")
        return status

    def holds(self, spec: WorkerGroupSpec, status: WorkerGroupStatus) -> bool:
        """Whether the target is still the object that passed. One made again under its name has not."""
        if spec.target is None:
            return True
        found = _target(self.cloud, spec.target).read()
        return found is not None and Target.uid(found) == status.target_uid


def _target(cloud: Cloud, name: str) -> Target:
    return _TARGETS[name.split("/")[-2]](cloud, name)


class ReadinessCheck:
    """One run of the probe, with what it remembers from round to round."""

    def __init__(self, cloud: Cloud, spec: WorkerGroupSpec) -> None:
        self._call, self._spec = cloud.call, spec
        self._target = _target(cloud, spec.target) if spec.target else None
        self._uid: str | None = None
        self._findings: Sequence[Finding] = ()
        self._status_probe, self._beacon_probe = StatusProbe(), GuestAttributesProbe(spec.token)
        self._status_seconds = min(_STATUS_SECONDS, self._call.limit / 4)
        self._next_read = -math.inf

    def wait(self) -> WorkerGroupStatus:
        try:
            return self._call.wait(self._poll)
        except TimedOutError as error:
            if not self._findings:
                raise
            opening = f"the workers were not ready after {elapsed(self._call.limit)}"
            raise TimedOutError(*self._failure(opening, error.hint)) from None

    def _poll(self) -> WorkerGroupStatus | Pending:
        if not self._should_rest():
            survey = self._survey()
            outcome = Round({}, survey.findings) if survey.findings else self._probe(survey)
            self._findings = [f for f in outcome.findings if not f.provisional] or outcome.findings
            if any(finding.final for finding in self._findings):
                raise HypercomputeError(*self._failure("the workers failed the check"))
            if not self._findings:
                return self._passed(survey, outcome)
        first, *others = self._findings
        more = f" and {len(others)} more" if others else ""
        return Pending(f"waiting for {first.host}{more}: expected {first.expected}, found {first.found}")

    def _should_rest(self) -> bool:
        """Whether a round now would exceed Google's rate for guest attributes, or outlast the deadline."""
        too_late = self._spec.probe == "tensorflow" and self._call.remaining < self._status_seconds
        return bool(self._findings) and (too_late or self._call.clock.now() < self._next_read)

    def _survey(self) -> Survey:
        if self._target is None:
            return Survey()
        if (found := self._target.read()) is None:
            raise HypercomputeError(
                f"its target {self._target.name} does not exist.", "Check the id, or run `pulumi refresh`."
            )
        self._uid = Target.uid(found)
        return self._target.survey(found)

    def _probe(self, survey: Survey) -> Round:
        spec, hardware = self._spec, survey.hardware
        if spec.probe == "cloud":
            return Round({}, [])
        device_type = spec.device_type or hardware.device_type
        usual = hardware.tensorflow_devices if spec.probe == "tensorflow" else hardware.chips
        wanted = Wanted(
            device_type, spec.devices_per_host or (usual if device_type == hardware.device_type else None)
        )
        if self._target and spec.probe == "guest-attributes":
            reports = zip(
                (host.label for host in survey.hosts), self._target.reports(survey.hosts), strict=True
            )
            now = self._call.clock.now()
            self._next_read = now + worker_report.READ_SECONDS
            return self._beacon_probe.round(dict(reports), wanted, now)
        addresses = spec.addresses(spec.hosts or [host.ip for host in survey.hosts])
        outcome = self._status_probe.round(
            addresses, wanted, self._status_seconds, self._call.stop_if_cancelled
        )
        if outcome.findings or not spec.complete_group:
            return outcome
        self._call.report(f"forming a group on {counted(len(addresses), 'host')}")
        seconds = min(_GROUP_SECONDS, max(self._call.remaining, self._status_seconds))
        return Round(outcome.devices, complete_group(outcome.devices, seconds, self._call.stop_if_cancelled))

    def _passed(self, survey: Survey, outcome: Round) -> WorkerGroupStatus:
        for warning in survey.warnings:
            self._call.warn(warning)
        devices = [
            WorkerDevice(
                worker=position,
                name=device.name,
                device_type=device.device_type,
                incarnation=device.incarnation,
                memory_limit=device.memory_limit or None,
                physical_device_desc=device.description or None,
            )
            for position, held in enumerate(outcome.devices.values())
            for device in held
        ]
        return WorkerGroupStatus(
            devices=devices, worker_ips=[h.ip for h in survey.hosts], target_uid=self._uid
        )

    def _failure(self, opening: str, last_hint: str = "") -> tuple[str, str]:
        hints = dict.fromkeys([*(finding.hint for finding in self._findings), last_hint])
        aftermath = "The machines were left as they are, and may be billing. `pulumi up` checks them again."
        return f"{opening}:\n{explain(self._findings)}", "\n".join([*filter(None, hints), aftermath])
