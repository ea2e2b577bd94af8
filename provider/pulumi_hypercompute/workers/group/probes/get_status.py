"""GetStatus: which devices each TensorFlow worker holds, and whether it stays up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from google.protobuf.message import DecodeError
from grpc import StatusCode

from ....core.schema.values import counted
from ...shared.address import Address
from ..findings import Device, Finding, Round, Wanted, printable
from . import messages, rpc

_NO_ROUTE = (
    "Check that the worker runs, and that the machine that runs Pulumi has a route and a firewall rule "
    'to its port. probe="guest-attributes" needs no route.'
)
_NO_WORKER = (
    "Only TensorFlow pod runtimes and tf.distribute.Server answer GetStatus. Check the port, "
    'or use probe="guest-attributes" for JAX and PyTorch images.'
)


class StatusProbe:
    """Passes a host that holds the wanted devices, with the same incarnations as in the round before."""

    def __init__(self) -> None:
        self._before: Mapping[str, Sequence[Device]] = {}
        self._restarts: Counter[str] = Counter()

    def round(
        self,
        addresses: Sequence[Address],
        wanted: Wanted,
        timeout: float,
        interrupt: Callable[[], None] = lambda: None,
    ) -> Round:
        """Ask every host at once, for at most `timeout` seconds."""
        outcomes = dict(rpc.call_all(messages.GET_STATUS, [(a, b"") for a in addresses], timeout, interrupt))
        hosts = [str(address) for address in addresses]
        answers = {host: self._read(host, wanted, outcomes[position]) for position, host in enumerate(hosts)}
        held = {host: answer for host, answer in answers.items() if not isinstance(answer, Finding)}
        findings = (
            self._unsteady(held)
            | wanted.shortfalls(held)
            | _shared_workers(held)
            | {host: answer for host, answer in answers.items() if isinstance(answer, Finding)}
        )
        self._before = held
        return Round(
            {host: wanted.among(held[host]) for host in hosts if host not in findings},
            [findings[host] for host in hosts if host in findings],
        )

    def _read(self, host: str, wanted: Wanted, outcome: bytes | rpc.Failure) -> list[Device] | Finding:
        if isinstance(outcome, rpc.Failure):
            return describe_failure(host, str(wanted), outcome)
        try:
            devices = list(map(read_device, messages.GetStatusResponse.FromString(outcome).device_attributes))
        except DecodeError:
            devices = []
        # Every worker has at least a CPU, and nearly any bytes parse as a message with no known field.
        if not devices or len({device.name for device in devices}) < len(devices):
            found = f"a garbled answer ({counted(len(outcome), 'byte')}, not a list of devices)"
            return Finding(host, str(wanted), found, _NO_WORKER, final=True)
        return devices

    def _unsteady(self, held: Mapping[str, Sequence[Device]]) -> dict[str, Finding]:
        expected = "the same incarnations twice running"
        findings = {}
        for host, devices in held.items():
            if host not in self._before:
                findings[host] = Finding(host, expected, "one answer so far", provisional=True)
            elif set(devices) != set(self._before[host]):
                self._restarts[host] += 1
                found = f"a worker that restarted {counted(self._restarts[host], 'time')}"
                findings[host] = Finding(host, expected, found, "Look in the worker's log for a crash.")
        return findings


def read_device(wire: bytes) -> Device:
    attributes = messages.DeviceAttributes.FromString(wire)
    if not attributes.name or not attributes.device_type:
        raise DecodeError("a device needs a name and a type")
    return Device(
        name=printable(attributes.name),
        device_type=printable(attributes.device_type),
        incarnation=str(attributes.incarnation),
        memory_limit=attributes.memory_limit,
        description=printable(attributes.physical_device_desc),
        wire=wire,
    )


def describe_failure(host: str, expected: str, failure: rpc.Failure) -> Finding:
    """Put a failed call in words that leave out the address, so that like faults share a line."""
    details = failure.details.lower()
    match failure.code:
        case StatusCode.UNIMPLEMENTED:
            return Finding(host, expected, "a server that is no TensorFlow worker", _NO_WORKER, final=True)
        case StatusCode.RESOURCE_EXHAUSTED if "larger than max" in details:
            found = f"an oversized answer (more than {rpc.MAX_ANSWER_MIB} MiB)"
            return Finding(host, expected, found, _NO_WORKER, final=True)
        case StatusCode.DEADLINE_EXCEEDED:
            return Finding(host, expected, "no answer (frozen, or behind a firewall)", _NO_ROUTE)
        case StatusCode.UNAVAILABLE if "connection refused" in details:
            return Finding(host, expected, "nothing listening (connection refused)", _NO_ROUTE)
        case StatusCode.UNAVAILABLE if "http/2" in details or "http1" in details:
            return Finding(host, expected, "a port that does not speak gRPC", _NO_WORKER)
        case StatusCode.UNAVAILABLE:
            return Finding(host, expected, f"no connection ({failure})", _NO_ROUTE)
        case _:
            return Finding(host, expected, f"an error ({failure})", "Look in the worker's log.")


def _shared_workers(held: Mapping[str, Sequence[Device]]) -> dict[str, Finding]:
    """Addresses that lead to one process. Names cannot tell: on a TPU pod every host is task 0."""
    holders: dict[str, list[str]] = defaultdict(list)
    for host, devices in held.items():
        for incarnation in {device.incarnation for device in devices} - {"0"}:
            holders[incarnation].append(host)
    hint = "List each worker once."
    return {
        host: Finding(host, "a worker of its own", f"the same worker as at {first}", hint, final=True)
        for first, *others in holders.values()
        for host in others
    }
