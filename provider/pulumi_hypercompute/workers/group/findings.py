"""What every probe yields: the devices of good hosts, and a finding for each bad one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...core.schema.values import counted


@dataclass(frozen=True)
class Device:
    name: str
    device_type: str
    incarnation: str
    """Changes when the worker restarts."""
    memory_limit: int = 0
    description: str = ""
    wire: bytes = field(default=b"", repr=False, compare=False)
    """TensorFlow's DeviceAttributes as received, to be sent back unchanged."""


@dataclass(frozen=True)
class Finding:
    host: str
    expected: str
    found: str
    hint: str = ""
    final: bool = False
    """Waiting will not cure it."""
    provisional: bool = False
    """Nothing is wrong so far: the host only needs another look."""


@dataclass(frozen=True)
class Round:
    """The outcome of asking every host once."""

    devices: Mapping[str, Sequence[Device]]
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Wanted:
    """The devices that each host must hold. With no count: at least one, and as many as any other host."""

    device_type: str
    count: int | None = None

    def __str__(self) -> str:
        return (
            counted(self.count, f"{self.device_type} device") if self.count else f"{self.device_type} devices"
        )

    def among(self, devices: Iterable[Device]) -> list[Device]:
        # An exact match, because TPU workers also list TPU_SYSTEM, CPU and XLA_CPU.
        return [device for device in devices if device.device_type == self.device_type]

    def shortfalls(self, held: Mapping[str, Sequence[Device]]) -> dict[str, Finding]:
        """A finding for each host that holds too few or too many."""
        counts = {host: len(self.among(devices)) for host, devices in held.items()}
        most = max(counts.values(), default=0)
        expected = (
            f"{Wanted(self.device_type, most)}, as on other hosts" if most and not self.count else str(self)
        )
        hint = "Check the runtime version or image, and `device_type` and `devices_per_host`."
        return {
            host: Finding(host, expected, _inventory(held[host]), hint)
            for host, count in counts.items()
            if count != (self.count or most or 1)
        }


def explain(findings: Iterable[Finding]) -> str:
    """A line for each kind of fault, naming every host that has it."""
    hosts: dict[tuple[str, str], list[str]] = defaultdict(list)
    for finding in findings:
        hosts[finding.expected, finding.found].append(finding.host)
    return "\n".join(
        f"  {', '.join(names)}: expected {expected}, found {found}"
        for (expected, found), names in hosts.items()
    )


def printable(text: str, limit: int = 200) -> str:
    """A host's own words on one short line, with no terminal escape or Pulumi colour directive."""
    normalize = "".join(c if c.isprintable() else " " for c in text[:limit]).replace("<{%", "<{ %")
    return normalize + ("..." if len(text) > limit else "")


def _inventory(devices: Sequence[Device]) -> str:
    types = sorted(Counter(device.device_type for device in devices).items())
    return printable(", ".join(f"{count} {name}" for name, count in types)) or "no device"
