"""The results of a probe: the devices of the hosts that are ready, and a problem for each other host."""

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


DevicesByHost = Mapping[str, Sequence[Device]]


@dataclass(frozen=True)
class Problem:
    """Why one host is not ready."""

    host: str
    expected: str
    found: str
    hint: str = ""
    permanent: bool = False
    """Whether to fail at once, since waiting will not help."""
    unconfirmed: bool = False
    """Whether the host only needs one more poll, with nothing wrong so far."""


@dataclass(frozen=True)
class PollResult:
    """The result of polling every host once."""

    devices: DevicesByHost
    problems: Sequence[Problem]


@dataclass(frozen=True)
class RequiredDevices:
    """The devices that each host must have. With no count: at least one, and as many as any other host."""

    device_type: str
    count: int | None = None

    def __str__(self) -> str:
        noun = f"{self.device_type} device"
        return counted(self.count, noun) if self.count else f"{noun}s"

    def select(self, devices: Iterable[Device]) -> list[Device]:
        # An exact match, because TPU workers also list TPU_SYSTEM, CPU and XLA_CPU.
        return [device for device in devices if device.device_type == self.device_type]

    def mismatches(self, by_host: DevicesByHost) -> dict[str, Problem]:
        """Returns a problem for each host that has too few or too many."""
        counts = {host: len(self.select(devices)) for host, devices in by_host.items()}
        most = max(counts.values(), default=0)
        expected = str(self)
        if most and not self.count:
            expected = f"{RequiredDevices(self.device_type, most)}, as on other hosts"
        hint = "Check the runtime version or image, and `device_type` and `devices_per_host`."
        return {
            host: Problem(host, expected, _inventory(by_host[host]), hint)
            for host, count in counts.items()
            if count != (self.count or most or 1)
        }


def explain(problems: Iterable[Problem]) -> str:
    """Returns one line for each kind of problem, which names every host that has it."""
    hosts: dict[tuple[str, str], list[str]] = defaultdict(list)
    for problem in problems:
        hosts[problem.expected, problem.found].append(problem.host)
    return "\n".join(
        f"  {', '.join(names)}: expected {expected}, found {found}"
        for (expected, found), names in hosts.items()
    )


def printable(text: str, limit: int = 200) -> str:
    """Shortens a host's text to one line, with no terminal escape or Pulumi colour directive."""
    line = "".join(c if c.isprintable() else " " for c in text[:limit]).replace("<{%", "<{ %")
    return line + ("..." if len(text) > limit else "")


def _inventory(devices: Sequence[Device]) -> str:
    types = sorted(Counter(device.device_type for device in devices).items())
    return printable(", ".join(f"{count} {name}" for name, count in types)) or "no device"
