"""The interface that presents a node, a queued resource or an instance group as a list of hosts."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....core.gcp.api_errors import Json
from ....core.gcp.connection import Cloud
from ..results import Problem

RECOVERY_HINT = "`pulumi up --refresh` replaces a dead target. A stopped one has to be started first."
_TWO_DEVICES_A_CHIP = ("v2", "v3", "tpu7x")


@dataclass(frozen=True)
class Host:
    label: str
    """The host's name in messages."""
    ip: str
    source: str
    """The node or VM that holds its guest attributes."""


@dataclass(frozen=True)
class Hardware:
    """The accelerators of each host, as far as they are known."""

    device_type: str = "TPU"
    chips: int | None = None
    generation: str = ""

    @property
    def tensorflow_devices(self) -> int | None:
        return self.chips and self.chips * (2 if self.generation in _TWO_DEVICES_A_CHIP else 1)


@dataclass
class TargetStatus:
    """The result of the cloud probe. With no problems, `hosts` is complete."""

    hosts: list[Host] = field(default_factory=list)
    hardware: Hardware = Hardware()
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target(abc.ABC):
    """The cloud object whose hosts are checked. No method writes to it."""

    cloud: Cloud
    name: str

    @abc.abstractmethod
    def read(self) -> Json | None: ...

    @abc.abstractmethod
    def check(self, found: Json) -> TargetStatus:
        """Checks the state, health and number of hosts of the object that `read` returned."""

    @abc.abstractmethod
    def reports(self, hosts: Sequence[Host]) -> list[str | None]:
        """Returns the latest report of each host, or None where there is none."""

    @staticmethod
    def uid(found: Json) -> str:
        return str(found.get("id") or found.get("createTime"))
