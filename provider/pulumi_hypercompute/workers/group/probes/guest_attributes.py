"""Judging the reports that the start-up fragment writes to guest attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from ....core.schema.values import counted
from ...shared import report as worker_report
from ...shared.report import Report
from ..findings import Device, Finding, Round, Wanted

_SILENT_AFTER = 4 * worker_report.WRITE_SECONDS

_NOT_RUNNING = (
    'The hosts need the metadata "enable-guest-attributes": "TRUE", and a start-up script that gets as far '
    "as hc.startup_fragment(). A changed script runs only at the next boot."
)
_OTHER_TOKEN = (
    "Give WorkerGroup and startup_fragment() the same token. A changed script runs only at the next boot."
)


@dataclass(frozen=True)
class _Sighting:
    beacon: Report
    changed_at: float | None
    """When this boot's report was last seen to change."""


class GuestAttributesProbe:
    """Passes a host whose report has the token and the wanted chips, and is still being renewed."""

    def __init__(self, token: str | None) -> None:
        self._token = worker_report.digest(token)
        self._seen: dict[str, _Sighting] = {}

    def round(self, reports: Mapping[str, str | None], wanted: Wanted, now: float) -> Round:
        """Judge each host's attribute, which is None where there is none. `now` is in seconds."""
        answers = {host: self._read(host, report, wanted, now) for host, report in reports.items()}
        beacons = {host: answer for host, answer in answers.items() if isinstance(answer, Report)}
        held = {host: _devices(beacon) for host, beacon in beacons.items()}
        findings = {host: answer for host, answer in answers.items() if isinstance(answer, Finding)}
        for host, finding in wanted.shortfalls(held).items():
            if driverless := len(beacons[host].all) - len(held[host]):
                note = f"{counted(driverless, 'chip')} with no kernel driver"
                finding = replace(finding, found=f"{finding.found} and {note}" if held[host] else note)
            findings[host] = finding
        return Round(
            {host: wanted.among(held[host]) for host in reports if host not in findings},
            [findings[host] for host in reports if host in findings],
        )

    def _read(self, host: str, report: str | None, wanted: Wanted, now: float) -> Report | Finding:
        expected = f"a live report of {wanted}"
        if report is None:
            return Finding(host, expected, "no report", _NOT_RUNNING)
        try:
            beacon = Report.model_validate_json(report)
        except ValidationError:
            return Finding(host, expected, "a garbled report", _NOT_RUNNING)
        if self._token and beacon.token != self._token:
            return Finding(
                host, expected, "a report from another deployment (its token differs)", _OTHER_TOKEN
            )
        before = self._seen.get(host)
        if before is None or before.beacon.boot_id != beacon.boot_id:
            changed_at = None
        else:
            changed_at = now if before.beacon.beat != beacon.beat else before.changed_at
        self._seen[host] = _Sighting(beacon, changed_at)
        if before is not None and before.beacon.boot_id != beacon.boot_id:
            return Finding(
                host, expected, "a host that has just rebooted", "Look in the host's serial console."
            )
        if changed_at is None or now - changed_at > _SILENT_AFTER:
            return Finding(
                host, expected, "one that has not changed, perhaps from an earlier boot", _NOT_RUNNING
            )
        return beacon


def _devices(beacon: Report) -> list[Device]:
    kinds = {"TPU": beacon.tpu, "GPU": beacon.gpu}
    return [Device(chip, kind, beacon.boot_id) for kind, chips in kinds.items() for chip in chips]
