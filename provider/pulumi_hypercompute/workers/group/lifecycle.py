"""The readiness check: polls until every host passes, a problem is permanent, or the time is up."""

import math
from collections.abc import Callable, Sequence

from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.reconcile.lifecycle import Action
from ...core.schema.values import counted, elapsed
from ...errors import HypercomputeError, TimedOutError
from ..shared import report as worker_report
from .probes.complete_group import complete_group
from .probes.get_status import StatusProbe
from .probes.guest_attributes import GuestAttributesProbe
from .results import PollResult, Problem, RequiredDevices, explain
from .spec import WorkerDevice, WorkerGroupSpec, WorkerGroupStatus
from .targets.base import Target, TargetStatus
from .targets.compute import GroupTarget
from .targets.tpu import NodeTarget, QueuedResourceTarget

_STATUS_SECONDS = 10
_GROUP_SECONDS = 30
_TARGET_TYPES: dict[str, Callable[[Cloud, str], Target]] = {
    "nodes": NodeTarget,
    "queuedResources": QueuedResourceTarget,
    "instanceGroupManagers": GroupTarget,
}


class WorkerGroupLifecycle(Action[WorkerGroupSpec, WorkerGroupStatus]):
    def run(self, spec: WorkerGroupSpec, previous: WorkerGroupStatus | None) -> WorkerGroupStatus:
        status = ReadinessCheck(self.cloud, spec).wait()
        before = {(each.worker, each.name): each.incarnation for each in previous.devices} if previous else {}
        changed = {
            d.worker for d in status.devices if before.get((d.worker, d.name)) not in (None, d.incarnation)
        }
        if changed:
            workers = ", ".join(map(str, sorted(changed)))
            self.call.info(f"These workers restarted or were replaced since the last check: {workers}.")
        return status

    def is_current(self, spec: WorkerGroupSpec, status: WorkerGroupStatus) -> bool:
        """Whether the target is still the object that passed. One made again under its name has not."""
        if spec.target is None:
            return True
        found = _target(self.cloud, spec.target).read()
        return found is not None and Target.uid(found) == status.target_uid


def _target(cloud: Cloud, name: str) -> Target:
    return _TARGET_TYPES[name.split("/")[-2]](cloud, name)


class ReadinessCheck:
    """One run of the check, with the state that it keeps between polls."""

    def __init__(self, cloud: Cloud, spec: WorkerGroupSpec) -> None:
        self._call, self._spec = cloud.call, spec
        self._target = _target(cloud, spec.target) if spec.target else None
        self._uid: str | None = None
        self._problems: Sequence[Problem] = ()
        self._status_probe, self._report_probe = StatusProbe(), GuestAttributesProbe(spec.token)
        self._status_seconds = min(_STATUS_SECONDS, self._call.limit / 4)
        self._next_read = -math.inf

    def wait(self) -> WorkerGroupStatus:
        try:
            return self._call.wait(self._poll)
        except TimedOutError as error:
            if not self._problems:
                raise
            summary = f"The workers were not ready after {elapsed(self._call.limit)}"
            raise TimedOutError(*self._failure(summary, error.hint)) from None

    def _poll(self) -> WorkerGroupStatus | Pending:
        if not self._should_skip_poll():
            target = self._check_target()
            outcome = PollResult({}, target.problems) if target.problems else self._probe(target)
            self._problems = [p for p in outcome.problems if not p.unconfirmed] or outcome.problems
            if any(problem.permanent for problem in self._problems):
                raise HypercomputeError(*self._failure("The workers failed the readiness check"))
            if not self._problems:
                return self._passed(target, outcome)
        first, *others = self._problems
        more = f" and {len(others)} more" if others else ""
        return Pending(f"waiting for {first.host}{more}: expected {first.expected}, found {first.found}")

    def _should_skip_poll(self) -> bool:
        """Whether a poll now would exceed Google's rate for guest attributes, or outlast the deadline."""
        too_late = self._spec.probe == "tensorflow" and self._call.remaining < self._status_seconds
        return bool(self._problems) and (too_late or self._call.clock.now() < self._next_read)

    def _check_target(self) -> TargetStatus:
        if self._target is None:
            return TargetStatus()
        if (found := self._target.read()) is None:
            raise HypercomputeError(
                f"The target {self._target.name} does not exist.", "Check the id, or run `pulumi refresh`."
            )
        self._uid = Target.uid(found)
        return self._target.check(found)

    def _probe(self, target: TargetStatus) -> PollResult:
        spec, hardware = self._spec, target.hardware
        if spec.probe == "cloud":
            return PollResult({}, [])
        device_type = spec.device_type or hardware.device_type
        default_count = hardware.tensorflow_devices if spec.probe == "tensorflow" else hardware.chips
        count = spec.devices_per_host or (default_count if device_type == hardware.device_type else None)
        required = RequiredDevices(device_type, count)
        if self._target and spec.probe == "guest-attributes":
            labels = [host.label for host in target.hosts]
            reports = dict(zip(labels, self._target.reports(target.hosts), strict=True))
            now = self._call.clock.now()
            self._next_read = now + worker_report.READ_SECONDS
            return self._report_probe.poll(reports, required, now)
        addresses = spec.addresses(spec.hosts or [host.ip for host in target.hosts])
        outcome = self._status_probe.poll(
            addresses, required, self._status_seconds, self._call.stop_if_cancelled
        )
        if outcome.problems or not spec.complete_group:
            return outcome
        self._call.report(f"forming a group on {counted(len(addresses), 'host')}")
        seconds = min(_GROUP_SECONDS, max(self._call.remaining, self._status_seconds))
        problems = complete_group(outcome.devices, seconds, self._call.stop_if_cancelled)
        return PollResult(outcome.devices, problems)

    def _passed(self, target: TargetStatus, outcome: PollResult) -> WorkerGroupStatus:
        for warning in target.warnings:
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
            for position, on_host in enumerate(outcome.devices.values())
            for device in on_host
        ]
        return WorkerGroupStatus(
            devices=devices, worker_ips=[h.ip for h in target.hosts], target_uid=self._uid
        )

    def _failure(self, summary: str, last_hint: str = "") -> tuple[str, str]:
        hints = dict.fromkeys([*(problem.hint for problem in self._problems), last_hint])
        next_step = "The machines were left as they are, and may be billing. `pulumi up` checks them again."
        return f"{summary}:\n{explain(self._problems)}", "\n".join([*filter(None, hints), next_step])
