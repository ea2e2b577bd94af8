"""The emulator's settings: durations, limits and faults. Field names are the keys of users' files."""

import ipaddress
import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from .scenario_file import read_model

ZONE = re.compile(r"[a-z]+(-[a-z]+)*[0-9]+-[a-z][a-z0-9]*")
REGION = re.compile(r"[a-z]+(-[a-z]+)*[0-9]+")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]+(?:\.[0-9]+)?) ?(ms|s|m|h|d) ?"
MAX_DURATION = 3650 * 86400


def parse_duration(value: object) -> float:
    """Returns the seconds in a number, or in text such as `90s`, `5m` or `1h30m`."""
    text = str(value).strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else [(text, "s")]
    try:
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= MAX_DURATION:
        raise ValueError("Write a duration of up to ten years, such as 90, 45s, 5m, 1h30m or 7d.")
    return seconds


def _check_zone(zone: str) -> str:
    if not ZONE.fullmatch(zone):
        raise ValueError("Write a zone such as us-east5-b.")
    return zone


def _check_short_name(name: str) -> str:
    if not re.fullmatch("[a-z][-a-z0-9]*", name):
        raise ValueError("Write a short name of letters, digits and hyphens, such as training-q3.")
    return name


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"Write a regular expression ({error}).") from None
    return pattern


def _check_range(text: str) -> str:
    try:
        return str(ipaddress.IPv4Network(text))
    except ValueError:
        raise ValueError("Write an IPv4 range such as 10.128.0.0/20.") from None


def _lower(value: Any) -> Any:
    return str(value).strip().lower() if isinstance(value, str | int) else value


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(parse_duration)]
Name = Annotated[str, BeforeValidator(_lower)]
ZoneName = Annotated[Name, AfterValidator(_check_zone)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Count = Annotated[int, Field(ge=0)]
FaultKind = Literal[
    "lose-reply",
    "reset",
    "hang",
    "429",
    "403-rate-limit",
    "500",
    "502",
    "503",
    "504",
    "permission",
    "bad-request",
    "412",
    "quota",
    "busy",
    "operation-stays-open",
    "operation-fails",
    "operation-fails-and-object-goes",
    "forget-operation",
]
Method = Literal["GET", "POST", "PATCH", "PUT", "DELETE"]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True, defer_build=True)


class Fault(_Model):
    """A failure to inject into matching calls. An operation fault counts only calls that start one."""

    kind: Annotated[FaultKind, BeforeValidator(_lower)]
    method: Annotated[Method | None, BeforeValidator(_upper)] = None
    path: Pattern | None = None
    """Searched for in the URL's path."""
    times: Count | None = 1
    """None means always."""
    skip: Count = 0
    """How many matching calls to let through first."""
    message: str | None = None

    def __init__(
        self,
        /,
        kind: str | None = None,
        method: str | None = None,
        path: str | None = None,
        times: int | None = 1,
        skip: int = 0,
        message: str | None = None,
        **others: Any,
    ) -> None:
        others |= {"kind": kind, "method": method, "path": path, "times": times, "skip": skip}
        super().__init__(**others | {"message": message})


class Durations(_Model):
    """Seconds from the call until the resource is ready, or gone."""

    node_create: Seconds = 4
    node_update: Seconds = 1
    node_start: Seconds = 2
    node_stop: Seconds = 2
    node_delete: Seconds = 2
    stock_out: Seconds = 2
    """Until a create or a start that finds no capacity says so."""
    queue_create: Seconds = 6
    queue_delete: Seconds = 3
    policy: Seconds = 1
    template: Seconds = 1
    group_create: Seconds = 5
    """Also the time to grow, and to fill a resize request."""
    group_update: Seconds = 1
    group_delete: Seconds = 2
    """Also the time to shrink."""
    cluster_create: Seconds = 6
    cluster_update: Seconds = 3
    cluster_delete: Seconds = 3
    maintenance: Seconds = 4
    """For which a node or a VM is down."""
    report_faulty: Seconds = 3
    """Until Google takes down the VM of a host that was reported."""
    host_repair: Seconds = 5
    """From then until the VM runs again."""


class Zone(_Model):
    """Limits count chips: TPU chips and GPUs alike. None means no limit."""

    capacity: Count | None = None
    quota: Count | None = None
    stocked_out: bool = False
    not_offered: list[Name] = []
    """Accelerator types, generations (`v6e`) or machine types."""
    closed: bool = False
    """The project may not use the zone."""
    unreachable: bool = False
    """Lists over all zones leave it out and say so, and calls to it answer 503."""


class Reservation(_Model):
    name: Annotated[Name, AfterValidator(_check_short_name)]
    zone: ZoneName
    chips: Count | None = None
    dense: bool | None = None
    """True takes only RESERVATION_BOUND VMs, as a dense reservation does; False takes only others."""
    machine_type: Name | None = None
    """For GPUs. It only makes reads count in VMs; what is created is not checked against it."""
    blocks: Annotated[int, Field(ge=1, le=1000)] = 1
    degraded_blocks: Count = 0
    """How many blocks of a dense reservation read as DEGRADED."""


class Subnetwork(_Model):
    """How a subnetwork is set up. The defaults are those of a new project's `default`."""

    ip_cidr_range: Annotated[str, AfterValidator(_check_range)] = "10.128.0.0/20"
    private_google_access: bool = False
    cluster_firewall_rules: bool = False
    """Whether its network lets in SSH, IAP, internal traffic and health checks on TCP 8319."""


class VmError(_Model):
    """A configuration error that keeps the VMs of matching groups from being created."""

    group: Pattern = ""
    """Searched for in the group's full name."""
    code: str = "CONDITION_NOT_MET"
    message: str = "Unsupported TPU configuration"


class Maintenance(_Model):
    """Maintenance that is announced to each matching node or group once it runs."""

    name: Pattern = ""
    """Searched for in the full name."""
    starts_in: Seconds = 7 * 86400
    worker: Count | None = None
    """One of a group's VMs, in order of name. None means all."""
    can_reschedule: bool = True


class FaultyHost(_Model):
    """One host that goes bad, under the first matching node or group that runs."""

    name: Pattern = ""
    worker: Count = 0
    after: Seconds = 0


class Scenario(_Model):
    """The settings of an emulator. They can be changed while it runs."""

    durations: Durations = Field(default_factory=Durations)
    zones: dict[ZoneName, Zone] = {}
    only_listed_zones: bool = False
    reservations: list[Reservation] = []
    """With none listed, every reservation is taken to exist."""
    subnetworks: dict[Name, Subnetwork] = {}
    """By short name. One that is not listed is taken to suit a cluster."""
    allowlists: bool = False
    """Refuse what Google gives only to projects on an allowlist: TPU7x as spot or flex-start."""
    machine_rules: bool = True
    """Refuse the capacity, placement and NICs that Google's pages do not list for a machine type."""
    creates_per_minute: Annotated[int, Field(ge=1)] | None = None
    page_size: Annotated[int, Field(ge=1)] = 500
    longest_wait: Seconds = 120
    """How long Compute's `wait` may block. It never blocks on a ManualClock."""
    vm_errors: list[VmError] = []
    maintenance: list[Maintenance] = []
    faulty_hosts: list[FaultyHost] = []
    faults: list[Fault] = []

    # Where Google's behaviour is not known, either answer can be chosen.
    slice_accepts_template: bool = True
    slice_accepts_patch: bool = True
    """Whether a TPU slice takes a new description, or lifecycle or update policy."""
    policy_removable: bool = True
    """Whether an empty group can give up its workload policy."""
    gpu_topology_status: bool = False
    topology_mode_echoed: bool = False
    in_use_fails_in_operation: bool = False
    failed_cluster_readable: bool = False
    cluster_fills_defaults: bool = True
    force_delete_while_provisioning: bool = False
    delete_while_creating: bool = False
    update_while_stopped: bool = True
    queue_visible_after: Seconds = 0
    list_denied: bool = False
    list_all_zones: bool = True

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a YAML or JSON file. A validation error raises EmulatorError, with its line and key."""
        return read_model(cls, path)

    @classmethod
    def uniform(cls, seconds: float, **settings: Any) -> Self:
        """Every create, update and delete takes that long from the call until it is ready."""
        return cls(durations=Durations(**dict.fromkeys(Durations.model_fields, seconds)), **settings)

    @classmethod
    def instant(cls, **settings: Any) -> Self:
        """Everything is ready by the next call."""
        return cls.uniform(0, **settings)
