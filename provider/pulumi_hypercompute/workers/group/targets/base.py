"""A node, a queued request or an instance group as a list of hosts, by what Google's APIs say."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....core.gcp.api_errors import Json
from ....core.gcp.connection import Cloud
from ..findings import Finding

RENEW = "`pulumi up --refresh` replaces what has died. What is stopped has to be started."
_TWO_DEVICES_A_CHIP = ("v2", "v3", "tpu7x")


@dataclass(frozen=True)
class Host:
    label: str
    """What messages call it."""
    ip: str
    source: str
    """The node or VM that holds its guest attributes."""


@dataclass(frozen=True)
class Hardware:
    """What each host has, as far as is known."""

    device_type: str = "TPU"
    chips: int | None = None
    generation: str = ""

    @property
    def tensorflow_devices(self) -> int | None:
        return self.chips and self.chips * (2 if self.generation in _TWO_DEVICES_A_CHIP else 1)


@dataclass
class Survey:
    """The cloud probe's verdict. With no findings, `hosts` is complete."""

    hosts: list[Host] = field(default_factory=list)
    hardware: Hardware = Hardware()
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target(abc.ABC):
    """It only ever reads."""

    cloud: Cloud
    name: str

    @abc.abstractmethod
    def read(self) -> Json | None: ...

    @abc.abstractmethod
    def survey(self, found: Json) -> Survey:
        """Checks the state, health and number of hosts of what `read` gave."""

    @abc.abstractmethod
    def reports(self, hosts: Sequence[Host]) -> list[str | None]:
        """What the start-up fragment last wrote on each host."""

    @staticmethod
    def uid(found: Json) -> str:
        return str(found.get("id") or found.get("createTime"))
