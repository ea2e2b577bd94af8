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
