"""The results of the lookups."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeInfo:
    """A TPU node, without its metadata, which often holds tokens. `TpuNode.get` reads that as a secret."""

    id: str
    name: str
    zone: str
    state: str
    health: str | None
    accelerator_type: str
    topology: str | None
    chips: int | None
    hosts: int | None
    runtime_version: str
    capacity: str
    description: str
    labels: dict[str, str]
    tags: list[str]
    worker_ips: list[str]
    external_ips: list[str]
    queued_resource: str | None
    create_time: str | None


@dataclass(frozen=True)
class AcceleratorTypeInfo:
    """A type that a zone offers. `chips` and `hosts` are None for a generation that is not known here."""

    id: str
    type: str
    zone: str
    topologies: list[str]
    chips: int | None
    hosts: int | None


@dataclass(frozen=True)
class RuntimeVersionInfo:
    id: str
    version: str
    zone: str


@dataclass(frozen=True)
class NodeList:
    nodes: list[NodeInfo]
    unreachable: list[str]
    """The zones that did not answer, and whose nodes are missing."""


@dataclass(frozen=True)
class AcceleratorTypeList:
    accelerator_types: list[AcceleratorTypeInfo]
    unreachable: list[str]
    """The zones that did not answer, and whose types are missing."""


@dataclass(frozen=True)
class RuntimeVersionList:
    runtime_versions: list[RuntimeVersionInfo]
    unreachable: list[str]
    """The zones that did not answer, and whose versions are missing."""


@dataclass(frozen=True)
class QuotaLimit:
    id: str
    location: str
    """A zone, a region or "global"."""
    limit: int
    """As Google states it: in cores for the TPU API, and otherwise in chips or GPUs."""
    chips: int
    certain: bool
    """False if it may not apply: for an unverified id, a limit of 0, or reserved capacity."""


@dataclass(frozen=True)
class QuotaInfo:
    service: str
    zone: str
    capacity: str
    chips: int | None
    """The lowest of `limits`. None if there is none."""
    chips_in_use: int
    """What the project holds in this zone. Other zones draw on a region's limit too."""
    limits: list[QuotaLimit]


@dataclass(frozen=True)
class ReservationBlock:
    name: str
    state: str
    count: int
    """As Google counts them: VMs in a reservation of GPUs."""
    in_use: int
    health: str | None
    """"HEALTHY" or "DEGRADED"."""
    healthy_sub_blocks: int
    degraded_sub_blocks: int


@dataclass(frozen=True)
class ReservationInfo:
    """The numbers of chips are None where Google's answer does not tell them."""

    id: str
    name: str
    zone: str
    state: str
    machine_type: str | None
    dense: bool
    chips: int | None
    chips_in_use: int | None
    chips_free: int | None
    blocks: list[ReservationBlock]
    """Only a dense reservation has any."""
