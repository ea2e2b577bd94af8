"""The arguments and outputs of WorkerGroup."""

import re
from collections import Counter
from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, Change, EqualBy, Parse
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import relative
from ...core.schema.spec import MINUTE, Spec, Timeouts
from ...core.schema.unknown import UNKNOWN
from ..shared.address import Address

DEFAULT_PORT = 8470

_NAME = r"\w[-\w.:~+]*"
_TARGET = re.compile(
    rf"projects/{_NAME}/(locations/{_NAME}/(nodes|queuedResources)"
    rf"|(zones|regions)/{_NAME}/instanceGroupManagers)/\w[-\w.~+]*",
    re.ASCII,
)
_PROBES_THAT_USE = {
    "device_type": ("tensorflow", "guest-attributes"),
    "devices_per_host": ("tensorflow", "guest-attributes"),
    "port": ("tensorflow",),
    "complete_group": ("tensorflow",),
    "token": ("guest-attributes",),
}


def _target(value: Any) -> str:
    if not _TARGET.fullmatch(name := relative(values.text(value))):
        raise ValueError("give the id of a TPU node, a queued resource or an instance group, as in node.id")
    return name


def _address(value: Any) -> str:
    if isinstance(value, list):
        raise ValueError("give one flat list of addresses; for a queued resource, say target=request.id")
    Address.parse(text := values.text(value))
    return text


def _addresses(hosts: list[str]) -> list[Address]:
    return [Address.parse(host) for host in hosts]


_device_type = values.matching(
    r"[A-Z][A-Z0-9_]{0,63}",
    'give a device type such as "TPU", "GPU" or "CPU"',
    lambda value: values.text(value).upper(),
)


class WorkerDevice(Block):
    worker: int = 0
    """The position of its host in `hosts` or `worker_ips`."""
    name: str = ""
    """TensorFlow's name for it, or its PCI address."""
    device_type: str = ""
    """Such as "TPU"."""
    incarnation: str = ""
    """TensorFlow's incarnation, or the host's boot id. It changes on a restart."""
    memory_limit: int | None = None
    """Bytes of memory, as TensorFlow reports them."""
    physical_device_desc: str | None = None
    """TensorFlow's description of the hardware."""


class WorkerGroupStatus(Block):
    devices: list[WorkerDevice] = []
    """The devices of `device_type` when the check last passed. The cloud probe sees none."""
    worker_ips: list[str] = []
    """The address of each host of `target`, slice after slice."""
    target_uid: str | None = None
    """The server id or creation time of `target`, which tells it from another object of the same name."""


class WorkerGroupSpec(Spec):
    """A readiness check that passes once workers are up and have their devices. It only reads."""

    noun: ClassVar[str] = "worker group"
    Status: ClassVar[type[Block]] = WorkerGroupStatus
    timeouts: ClassVar[Timeouts] = Timeouts(create=15 * MINUTE, update=15 * MINUTE, delete=MINUTE)
    always_known: ClassVar[tuple[str, ...]] = ("probe",)
    hints: ClassVar[dict[str, str]] = {
        "timeout": "set custom_timeouts in the resource's options",
        "group_key": "a fresh key is picked each time, since one that the job uses would break the job",
        "group_size": "the group size is the number of hosts times devices_per_host",
    }

    hosts: Annotated[list[str] | None, Change.IN_PLACE, Parse(_address), EqualBy(_addresses)] = None
    """The workers' addresses, each "host" or "host:port". Give this or `target`."""
    # A replaced target keeps its id. Pulumi then revisits only the dependents that it must replace too.
    target: Annotated[str | None, Change.REPLACE, Parse(_target)] = None
    """The id of a TPU node, a queued resource or an instance group, whose hosts are looked up."""
    probe: Annotated[
        str | None, Change.IN_PLACE, Parse(values.choice("cloud", "guest-attributes", "tensorflow"))
    ] = None
    """"cloud" (the default with `target`), "guest-attributes", or "tensorflow" (the default with `hosts`)."""
    device_type: Annotated[str | None, Change.IN_PLACE, Parse(_device_type)] = None
    """"TPU", "GPU" or another of TensorFlow's types. Default: what the target has, or else "TPU"."""
    devices_per_host: Annotated[int | None, Change.IN_PLACE, Parse(values.between(1, 1024))] = None
    """The exact count. Default: what the target has, or else the same number on every host, and not 0."""
    port: Annotated[int | None, Change.IN_PLACE, Parse(values.between(1, 65535))] = None
    """The TensorFlow port of each address that has none. Default: 8470."""
    complete_group: Annotated[bool, Change.IN_PLACE] = False
    """Also check, with CompleteGroup, that every TensorFlow worker reaches its collective leader."""
    token: Annotated[str | None, Change.IN_PLACE] = None
    """Accept only the reports of a `startup_fragment()` that was given this token."""
    triggers: Annotated[dict[str, str], Change.IN_PLACE] = {}
    """Any values. A change to them runs the probe again."""

    def addresses(self, hosts: list[str]) -> list[Address]:
        return [address.or_port(self.port or DEFAULT_PORT) for address in _addresses(hosts)]

    @rule("probe")
    def _choose_probe(self, diags: Diagnostics) -> None:
        if self.hosts is None and self.target is None:
            diags.error("", "give hosts (addresses, such as node.worker_ips) or target (such as node.id)")
            self.probe = UNKNOWN
        elif self.hosts is not None and self.target is not None:
            diags.error(
                "target", "target and hosts exclude each other; keep only one of the two", self.target
            )
            self.probe = UNKNOWN
        elif self.probe is None:
            self.probe = "tensorflow" if self.target is None else "cloud"
        elif self.target is None and self.probe != "tensorflow":
            diags.error("probe", "this probe asks Google's API, so give target instead of hosts", self.probe)

    @rule()
    def _refuse_unused(self, diags: Diagnostics) -> None:
        for name, probes in _PROBES_THAT_USE.items():
            value = getattr(self, name)
            if all(value is not unset for unset in (None, False, UNKNOWN)) and self.probe not in probes:
                options = " or ".join(f'"{probe}"' for probe in probes)
                diags.error(
                    name, f'the "{self.probe}" probe cannot use {name}; drop it, or set probe={options}'
                )

    @rule()
    def _check_hosts(self, diags: Diagnostics) -> None:
        if self.hosts is None:
            return
        if not self.hosts:
            fix = "there is no worker to check; a queued resource or a stopped slice has no addresses yet"
            diags.error("hosts", fix, self.hosts)
        known = [host for host in self.hosts if host is not UNKNOWN]
        addresses = _addresses(known) if self.port is UNKNOWN else self.addresses(known)
        spellings = dict(zip(addresses, known, strict=True))
        for address, count in Counter(addresses).items():
            if count > 1:
                diags.error("hosts", f"the address is listed {count} times; list it once", spellings[address])

    @rule()
    def _check_reported_type(self, diags: Diagnostics) -> None:
        if self.probe == "guest-attributes" and self.device_type not in (None, "TPU", "GPU"):
            diags.error("device_type", 'startup_fragment() counts only "TPU" and "GPU"', self.device_type)
