"""Calls GetStatus to check each TensorFlow worker's devices, and that it stays up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from google.protobuf.message import DecodeError
from grpc import StatusCode

from ....core.schema.values import counted
from ...shared.address import Address
from ..results import Device, DevicesByHost, PollResult, Problem, RequiredDevices, printable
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
    """Passes a host that has the required devices, with the same incarnations as in the last poll."""

    def __init__(self) -> None:
        self._before: DevicesByHost = {}
        self._restarts: Counter[str] = Counter()

    def poll(
        self,
        addresses: Sequence[Address],
        required: RequiredDevices,
        timeout: float,
        interrupt: Callable[[], None] = lambda: None,
    ) -> PollResult:
        """Asks every host at once, for at most `timeout` seconds."""
        outcomes = dict(rpc.call_all(messages.GET_STATUS, [(a, b"") for a in addresses], timeout, interrupt))
        hosts = [str(address) for address in addresses]
        by_host, failed = {}, {}
        for position, host in enumerate(hosts):
            if isinstance(answer := self._read(host, required, outcomes[position]), Problem):
                failed[host] = answer
            else:
                by_host[host] = answer
        problems = self._unstable(by_host) | required.mismatches(by_host) | _shared_workers(by_host) | failed
        self._before = by_host
        return PollResult(
            {host: required.select(by_host[host]) for host in hosts if host not in problems},
            [problems[host] for host in hosts if host in problems],
        )

    def _read(
        self, host: str, required: RequiredDevices, outcome: bytes | rpc.Failure
    ) -> list[Device] | Problem:
        if isinstance(outcome, rpc.Failure):
            return describe_failure(host, str(required), outcome)
        try:
            devices = list(map(read_device, messages.GetStatusResponse.FromString(outcome).device_attributes))
        except DecodeError:
            devices = []
        # Every worker has at least a CPU, and nearly any bytes parse as a message with no known field.
        if not devices or len({device.name for device in devices}) < len(devices):
            found = f"a garbled answer ({counted(len(outcome), 'byte')}, not a list of devices)"
            return Problem(host, str(required), found, _NO_WORKER, permanent=True)
        return devices

    def _unstable(self, by_host: DevicesByHost) -> dict[str, Problem]:
        expected = "the same incarnations twice in a row"
        problems = {}
        for host, devices in by_host.items():
            if host not in self._before:
                problems[host] = Problem(host, expected, "one answer so far", unconfirmed=True)
            elif set(devices) != set(self._before[host]):
                self._restarts[host] += 1
                found = f"a worker that restarted {counted(self._restarts[host], 'time')}"
                problems[host] = Problem(host, expected, found, "Look in the worker's log for a crash.")
        return problems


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


def describe_failure(host: str, expected: str, failure: rpc.Failure) -> Problem:
    """Describes a failed call without its address, so that hosts with the same problem share a line."""
    details = failure.details.lower()
    match failure.code:
        case StatusCode.UNIMPLEMENTED:
            return Problem(
                host, expected, "a server that is no TensorFlow worker", _NO_WORKER, permanent=True
            )
        case StatusCode.RESOURCE_EXHAUSTED if "larger than max" in details:
            found = f"an oversized answer (more than {rpc.MAX_ANSWER_MIB} MiB)"
            return Problem(host, expected, found, _NO_WORKER, permanent=True)
        case StatusCode.DEADLINE_EXCEEDED:
            return Problem(host, expected, "no answer (frozen, or behind a firewall)", _NO_ROUTE)
        case StatusCode.UNAVAILABLE if "connection refused" in details:
            return Problem(host, expected, "nothing listening (connection refused)", _NO_ROUTE)
        case StatusCode.UNAVAILABLE if "http/2" in details or "http1" in details:
            return Problem(host, expected, "a port that does not speak gRPC", _NO_WORKER)
        case StatusCode.UNAVAILABLE:
            return Problem(host, expected, f"no connection ({failure})", _NO_ROUTE)
        case _:
            return Problem(host, expected, f"an error ({failure})", "Look in the worker's log.")


def _shared_workers(by_host: DevicesByHost) -> dict[str, Problem]:
    """Finds addresses that lead to one process, by incarnation: on a TPU pod every host is task 0."""
    holders: dict[str, list[str]] = defaultdict(list)
    for host, devices in by_host.items():
        for incarnation in {device.incarnation for device in devices} - {"0"}:
            holders[incarnation].append(host)
    hint = "List each worker once."
    return {
        host: Problem(host, "a worker of its own", f"the same worker as at {first}", hint, permanent=True)
        for first, *others in holders.values()
        for host in others
    }
