"""Has a group delete one of its VMs, and make it anew."""

from collections.abc import Iterator
from typing import ClassVar

from ...compute.instance_group.health import WAITED_OUT, errors_in
from ...compute.shared.api import Compute
from ...core.gcp.api_errors import from_compute
from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.schema.losses import Loss, Lost
from ...core.schema.references import last
from ...errors import HypercomputeError, RefusedError
from .base import STOPPED, Outcome, Remedy


class Recreate(Remedy):
    cause: ClassVar[str] = "Recreating it"

    def check(self) -> None:
        if self.is_node:
            what = "a TPU node, or one of its workers"
        elif self.takes_slice:
            what = "one VM of a TPU slice of several"
        elif self.member.capacity == "flex-start":
            what = "a flex-start VM"
        else:
            return
        raise RefusedError(
            f"Google cannot recreate {what}. {self.host.name} was left alone.", self.replacement()
        )

    def losses(self) -> Iterator[Loss]:
        yield self.loss(Lost.VM)
        yield from self.local_ssds()
        if self.chips and self.host.state not in STOPPED:
            yield self.loss(Lost.CHIPS, self.chips)

    def notes(self) -> Iterator[str]:
        yield "The new VM comes from the group's present template, and may have another host and address."

    def start(self, cloud: Cloud) -> Operation:
        instances = [f"zones/{self.host.zone}/instances/{self.host.name}"]
        return Compute(cloud).post(self.member.id, "recreateInstances", {"instances": instances})

    def poll(self, cloud: Cloud, operation: Operation) -> Outcome | Pending:
        name, compute = self.host.name, Compute(cloud)
        if not operation.done:
            return Pending("asking the group")
        listed = compute.managed_instances(self.member.id)
        if not (managed := next((vm for vm in listed if last(vm.get("instance", "")) == name), None)):
            raise HypercomputeError(
                f"{name} has left its group.", "`hypercompute status` shows what remains."
            )
        action, state = managed.get("currentAction", "NONE"), managed.get("instanceStatus") or "PENDING"
        errors = errors_in(managed.get("lastAttempt")) if state != "RUNNING" else []
        error = from_compute(errors) if errors else None
        if error and error.cause not in WAITED_OUT:
            raise error
        if action != "NONE":
            return Pending(f"{action}, {state}{f'; {error.message}' if error else ''}")
        if not self.has_booted(compute.get(self.host.id) or self.host.raw):
            if operation.error:
                raise operation.error
            return Pending("waiting for the group to begin")
        if state not in ("RUNNING", *STOPPED):
            return Pending(state)
        return Outcome(state, f"{name} was recreated, and is {state}. `pulumi refresh` records its address.")
