"""Checks the reports that `startup_fragment()` writes to guest attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from ....core.schema.values import counted
from ...shared import report as worker_report
from ...shared.report import Report
from ..results import Device, PollResult, Problem, RequiredDevices

_STALE_SECONDS = 4 * worker_report.WRITE_SECONDS

_NOT_RUNNING = (
    'The hosts need the metadata "enable-guest-attributes": "TRUE", and a startup script that gets as far '
    "as hc.startup_fragment(). A changed script runs only at the next boot."
)
_REBOOTED = "Look in the host's serial console."
_OTHER_TOKEN = (
    "Give WorkerGroup and startup_fragment() the same token. A changed script runs only at the next boot."
)


@dataclass(frozen=True)
class _LastReport:
    report: Report
    changed_at: float | None
    """When this boot's report was last seen to change."""


class GuestAttributesProbe:
    """Passes a host whose report has the token and the required chips, and is still being renewed."""

    def __init__(self, token: str | None) -> None:
        self._token = worker_report.digest(token)
        self._seen: dict[str, _LastReport] = {}

    def poll(self, reports: Mapping[str, str | None], required: RequiredDevices, now: float) -> PollResult:
        """Checks each host's attribute, which is None where there is none. `now` is in seconds."""
        answers = {host: self._read(host, text, required, now) for host, text in reports.items()}
        valid = {host: answer for host, answer in answers.items() if isinstance(answer, Report)}
        by_host = {host: _devices(report) for host, report in valid.items()}
        problems = {host: answer for host, answer in answers.items() if isinstance(answer, Problem)}
        for host, problem in required.mismatches(by_host).items():
            if driverless := len(valid[host].all) - len(by_host[host]):
                note = f"{counted(driverless, 'chip')} with no kernel driver"
                problem = replace(problem, found=f"{problem.found} and {note}" if by_host[host] else note)
            problems[host] = problem
        return PollResult(
            {host: required.select(by_host[host]) for host in reports if host not in problems},
            [problems[host] for host in reports if host in problems],
        )

    def _read(self, host: str, text: str | None, required: RequiredDevices, now: float) -> Report | Problem:
        expected = f"a live report of {required}"
        if text is None:
            return Problem(host, expected, "no report", _NOT_RUNNING)
        try:
            report = Report.model_validate_json(text)
        except ValidationError:
            return Problem(host, expected, "a garbled report", _NOT_RUNNING)
        if self._token and report.token != self._token:
            return Problem(
                host, expected, "a report from another deployment (its token differs)", _OTHER_TOKEN
            )
        before = self._seen.get(host)
        if before is None or before.report.boot_id != report.boot_id:
            self._seen[host] = _LastReport(report, None)
            if before is not None:
                return Problem(host, expected, "a host that has just rebooted", _REBOOTED)
        elif before.report.beat != report.beat:
            self._seen[host] = _LastReport(report, now)
        changed_at = self._seen[host].changed_at
        if changed_at is None or now - changed_at > _STALE_SECONDS:
            return Problem(
                host, expected, "one that has not changed, perhaps from an earlier boot", _NOT_RUNNING
            )
        return report


def _devices(report: Report) -> list[Device]:
    kinds = {"TPU": report.tpu, "GPU": report.gpu}
    return [Device(chip, kind, report.boot_id) for kind, chips in kinds.items() for chip in chips]
