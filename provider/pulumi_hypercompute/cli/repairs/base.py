"""What the three remedies share."""

import abc
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ...catalog import machines
from ...core.gcp.api_errors import Json
from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.reconcile.gcloud import gcloud
from ...core.schema.losses import Loss, Lost
from ...core.schema.mapper import dig
from ...core.schema.references import last
from ...core.schema.values import counted
from ...errors import RefusedError
from ..live import Host, Live, Member

STOPPED = ("TERMINATED", "STOPPED", "SUSPENDED")
_COMES_WITH_SSD = re.compile(r"(a2-ultra|a3-|a4|z3-|.*-lssd)(?!.*-nolssd)")


class Outcome(NamedTuple):
    state: str
    message: str


def choose(live: Live, word: str | None) -> Host:
    """The VM or node that `word` names. It may be left out where there is only one."""
    hosts = live.hosts if word is None else live.named(word)
    if (count := len({host.id for host in hosts})) > 1:
        name, noun = live.resource.name, "VM" if hosts[0].worker is None else "node"
        raise RefusedError(
            f'"{name}" has {counted(count, noun)}, and this acts on one.',
            f"Add its number or name from `hypercompute status {shlex.quote(name)}`.",
        )
    return hosts[0]


@dataclass
class Remedy(abc.ABC):
    """Making one raises RefusedError unless the stack may act on the host, and Google offers the call."""

    cause: ClassVar[str]
    """The subject of each loss's sentence."""

    live: Live
    host: Host

    def __post_init__(self) -> None:
        resource = self.live.resource
        self.member: Member = self.live.member_of(self.host)
        if not self.member.owned:
            why = "another stack has adopted it" if resource.meta.owner else "the program only looks it up"
            raise RefusedError(
                f"This stack does not own {self.member.name}: {why}.", "Run this in the stack that owns it."
            )
        if resource.stored.spec.deletion_policy == "PREVENT":
            raise RefusedError(
                f'{self.host.name} was left alone, as the deletion_policy of "{resource.name}" is "PREVENT".',
                'To allow it, set deletion_policy="DELETE" in a `pulumi up` of its own, then try again.',
            )
        if not self.host.raw:
            hint = f"It is {self.host.state}. If it exists, the caller needs compute.instances.get."
            raise RefusedError(f"Google shows no VM {self.host.name}.", hint)
        self.check()

    @abc.abstractmethod
    def check(self) -> None: ...

    @abc.abstractmethod
    def losses(self) -> Iterator[Loss]: ...

    def notes(self) -> Iterator[str]:
        """What else to know before saying yes."""
        yield from ()

    @abc.abstractmethod
    def start(self, cloud: Cloud) -> Operation: ...

    @abc.abstractmethod
    def poll(self, cloud: Cloud, operation: Operation) -> Outcome | Pending:
        """The object outranks the operation, whose error counts only while the object shows no effect."""

    @property
    def is_node(self) -> bool:
        return self.host.worker is not None

    @property
    def machine_type(self) -> str:
        return last(self.host.raw.get("machineType", ""))

    @property
    def takes_slice(self) -> bool:
        """Whether it is one of the several hosts of a TPU slice."""
        return self.member.accelerator_type is not None and len(self.member.hosts) > 1

    @property
    def restarts(self) -> bool:
        return dig(self.host.raw, "scheduling", "automaticRestart") is not False

    @property
    def chips(self) -> int:
        return machines.chips(self.machine_type) or self.member.chips // len(self.member.hosts)

    def loss(self, kind: Lost, amount: int = 1, subject: str = "", certain: bool = True) -> Loss:
        return Loss(kind, subject, amount, certain, cause=self.cause)

    def downtime(self) -> Loss:
        hosts = len(self.member.hosts)
        return self.loss(Lost.SLICE, hosts) if self.takes_slice else self.loss(Lost.RUNNING_VM)

    def local_ssds(self, certain: bool = True) -> Iterator[Loss]:
        attached = any(disk.get("type") == "SCRATCH" for disk in self.host.raw.get("disks", []))
        if attached or _COMES_WITH_SSD.match(self.machine_type):
            yield self.loss(Lost.LOCAL_SSD, subject=self.host.name, certain=certain)

    def command(self, verb: str) -> str:
        return f"`{shlex.join(['hypercompute', 'host', verb, self.live.resource.name, self.host.name])}`"

    def replacement(self) -> str:
        """How to get a whole new slice instead."""
        resource, member = self.live.resource, self.member
        if resource.kind != "Fleet":
            command = shlex.join(["pulumi", "up", "--replace", resource.urn])
            return f'To give up all of "{resource.name}" and ask for it anew, run `{command}`.'
        if member.queued_resource:
            name = member.queued_resource
            delete = [*gcloud("compute tpus queued-resources delete", last(name), at=name), "--force"]
        else:
            group = "tpus tpu-vm" if self.is_node else "instance-groups managed"
            delete = gcloud(f"compute {group} delete", member.name, at=member.id)
        return f"To replace the member, run `{shlex.join(delete)}`, and then `hypercompute watch --once`."

    def alternative(self) -> str:
        """The nearest thing that Google does offer."""
        if self.is_node or self.takes_slice or self.member.capacity == "flex-start":
            return self.replacement()
        return f"{self.command('recreate')} makes the VM anew."

    def has_booted(self, vm: Json) -> bool:
        """Whether the VM has started again since it was chosen."""
        return any(vm.get(key) != self.host.raw.get(key) for key in ("id", "lastStartTimestamp"))
