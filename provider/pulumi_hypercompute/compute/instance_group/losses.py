"""What changes cost a managed instance group."""

from collections.abc import Iterator
from typing import Any

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.losses import Loss, Losses, Lost, between
from ...core.schema.unknown import UNKNOWN
from .blocks import InstanceGroupStatus
from .spec import InstanceGroupSpec

_ROLLED_OUT = {"instance_template", "all_instances_config"}


class InstanceGroupLosses(Losses[InstanceGroupSpec, InstanceGroupStatus]):
    def of_delete(self) -> Iterator[Loss]:
        return self._shrink(0, certain=True, cause="The change")

    def of_update(self, wanted: InstanceGroupSpec, changes: list[Difference]) -> Iterator[Loss]:
        edited = {change.path[0]: change for change in changes}
        size = edited.get("target_size")
        staying = len(self.status.instances)
        if size and size.new is not None:
            new = 0 if size.uncertain else size.new
            staying = min(staying, new)
            yield from self._shrink(new, not size.uncertain, "Shrinking the group")
        policy: Any = wanted.update_policy
        kind = policy if policy is UNKNOWN else policy.type
        if edited.keys() & _ROLLED_OUT and (kind is UNKNOWN or kind == "PROACTIVE"):
            cause, chips = "The group's update_policy", staying * self._chips_each()
            yield from between(Lost.VM, staying * (kind is not UNKNOWN), staying, cause=cause)
            yield from between(Lost.CHIPS, chips * (kind is not UNKNOWN), chips)

    def _chips_each(self) -> int:
        running = sum(vm.status == "RUNNING" for vm in self.status.instances)
        return (
            self.status.running_chips // running
            if running
            else machines.chips(self.current.machine_type or "")
        )

    def _shrink(self, size: int, certain: bool, cause: str) -> Iterator[Loss]:
        vms, each = self.status.instances, self._chips_each()
        existing = sum(vm.status != "PENDING" for vm in vms)
        leaving = len(vms) - size
        if leaving > 0 and not existing:
            yield Loss(Lost.QUEUE_PLACE, certain=certain)
        yield from between(Lost.VM, certain * (existing - size), leaving, cause=cause)
        yield from between(Lost.CHIPS, certain * (self.status.running_chips - size * each), leaving * each)

    def update_notes(self, wanted: InstanceGroupSpec, changes: list[Difference]) -> Iterator[str]:
        edited = {change.path[0]: change for change in changes}
        size = edited.get("target_size")
        if size and not size.uncertain and size.new > self.status.current_size:
            yield "Growing the group needs free capacity, and the new VMs get new names and addresses."
        emptied = size and not size.uncertain and size.new == 0
        rolled = self.status.instances and not emptied and edited.keys() & _ROLLED_OUT
        if rolled and wanted.update_policy.type != "PROACTIVE":
            yield (
                "Running VMs are left alone: the new template reaches only VMs that are created later, "
                'as after desired_state="stopped" and then "running".'
            )
