"""What changes cost a managed instance group."""

from collections.abc import Iterator
from typing import Any

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.losses import IF_SERVED, Loss, Losses, Lost, between
from ...core.schema.references import last
from ...core.schema.unknown import UNKNOWN
from . import mixed_losses, stateful_losses
from .blocks import Instance, InstanceGroupStatus
from .spec import InstanceGroupSpec

_ROLLED_OUT = {"instance_template", "versions", "all_instances_config"}
_DOWN = ("STOPPING", "STOPPED", "SUSPENDING", "SUSPENDED", "TERMINATED")


def _policy(spec: InstanceGroupSpec, name: str) -> Any:
    policy: Any = spec.update_policy
    return policy if policy is UNKNOWN else getattr(policy, name)


class InstanceGroupLosses(Losses[InstanceGroupSpec, InstanceGroupStatus]):
    def of_delete(self) -> Iterator[Loss]:
        deleted = list(self._shrink(0, certain=True, cause="The change"))
        yield from (*deleted, *stateful_losses.disks(self.current, [], deleted, []))
        if self._takes_resize_requests():
            cause = "If a resize request has added VMs since the last refresh, the change"
            yield Loss(Lost.VM, amount=None, certain=False, cause=cause)
            yield Loss(Lost.CHIPS, amount=None, certain=False, cause=cause)

    def of_update(self, wanted: InstanceGroupSpec, changes: list[Difference]) -> Iterator[Loss]:
        edited = {change.path[0]: change for change in changes}
        kind = _policy(wanted, "type")
        rolls = (kind is UNKNOWN or kind == "PROACTIVE") and bool(
            edited.keys() & {*_ROLLED_OUT, "update_policy"}
        )
        if mixed_losses.is_mixed(self.current, changes):
            shrunk, rolled = mixed_losses.of_update(self.current, self.status, changes, rolls)
        else:
            staying, shrunk = len(self._vms()), []
            if (size := edited.get("target_size")) and size.new is not None:
                staying = min(staying, 0 if size.uncertain else size.new)
                shrunk = list(self._shrink(staying, not size.uncertain, "Shrinking the group"))
            rolled = list(self._roll_out(wanted, edited, staying)) if rolls else []
        yield from (*shrunk, *rolled, *stateful_losses.disks(self.current, changes, shrunk, rolled))

    def delete_notes(self) -> Iterator[str]:
        return stateful_losses.delete_notes(self.current)

    def _vms(self) -> list[Instance]:
        """The VMs, with a pending one for each that the group is aiming at and the state does not list."""
        vms = self.status.instances
        return [*vms, *[Instance(status="PENDING")] * (self.status.current_size - len(vms))]

    def _chips_each(self) -> int:
        spec = self.current
        return (
            spec.chips // spec.hosts if spec.chips and spec.hosts else machines.chips(spec.machine_type or "")
        )

    def _takes_resize_requests(self) -> bool:
        spec = self.current
        repairs = spec.instance_lifecycle_policy.default_action_on_failure != "DO_NOTHING"
        return not (repairs or spec.topology or machines.is_tpu(spec.machine_type or ""))

    def _shrink(self, size: int, certain: bool, cause: str) -> Iterator[Loss]:
        """Google picks the VMs that go, so the least and the most differ unless all are alike."""
        vms, each = self._vms(), self._chips_each()
        leaving, pending = len(vms) - size, sum(vm.status == "PENDING" for vm in vms)
        if leaving > 0 and pending:
            yield Loss(Lost.QUEUE_PLACE, certain=certain and size == 0)
        served = {"cause": IF_SERVED} if pending == len(vms) else {}
        up = sum(vm.status not in _DOWN for vm in vms)
        yield from between(Lost.VM, certain * (leaving - pending), leaving, **{"cause": cause} | served)
        least = certain * (self.status.running_chips - size * each)
        yield from between(Lost.CHIPS, least, min(leaving, up) * each, **served)

    def _roll_out(
        self, wanted: InstanceGroupSpec, edited: dict[str, Difference], staying: int
    ) -> Iterator[Loss]:
        """A proactive group replaces every VM that is out of date, also from before this edit."""
        vms, template = self._vms(), wanted.instance_template
        outdated = [
            vm
            for vm in vms
            if template is UNKNOWN
            or "all_instances_config" in edited
            or last(vm.instance_template or self.current.instance_template or "") != last(template or "")
        ]
        # With a lesser action Google restarts or refreshes a VM where that is enough.
        choices = [_policy(wanted, name) for name in ("minimal_action", "most_disruptive_allowed_action")]
        known = not any(value is UNKNOWN for value in (template, _policy(wanted, "type"), *choices))
        # A template may be named by its number, and the state does not say which config a VM has.
        certain = known and set(choices) <= {None, "REPLACE"} and not last(template or "").isdecimal()
        certain = certain and "all_instances_config" not in edited
        leaving, each = len(vms) - staying, self._chips_each()
        running = certain * (sum(vm.status == "RUNNING" for vm in outdated) - leaving)
        most = min(len(outdated), staying)
        yield from between(Lost.VM, running, most, cause="The group's update_policy")
        yield from between(Lost.CHIPS, running * each, most * each)

    def update_notes(self, wanted: InstanceGroupSpec, changes: list[Difference]) -> Iterator[str]:
        yield from stateful_losses.update_notes(self.current, changes)
        if any(change.path[0] == "target_pools" and change.old for change in changes):
            yield "The VMs stop getting traffic from any target pool that is no longer listed."
        if any(change.path[0] == "named_ports" and change.old for change in changes):
            yield "A backend service that uses a port which is changed or no longer listed loses its traffic."
        edited = {change.path[0]: change for change in changes}
        size = edited.get("target_size")
        if size and not size.uncertain and size.new > self.status.current_size:
            yield "Growing the group needs free capacity, and the new VMs get new names and addresses."
        emptied = size and not size.uncertain and size.new == 0
        rolled = self.status.instances and not emptied and edited.keys() & _ROLLED_OUT
        if rolled and wanted.update_policy.type != "PROACTIVE":
            yield (
                "Running VMs are left alone: the new template reaches only VMs that are created later. To "
                'force it, desired_state="stopped" and then "running" deletes them all and asks for new ones.'
            )
