"""What changes do to a group's stateful disks and addresses."""

from collections.abc import Iterator

from ...core.schema.differ import Difference
from ...core.schema.losses import Loss, Lost
from .spec import InstanceGroupSpec

_ERASED = "ON_PERMANENT_INSTANCE_DELETION"


def disks(
    current: InstanceGroupSpec, changes: list[Difference], deleted: list[Loss], rolled: list[Loss]
) -> Iterator[Loss]:
    """The disks that go with the VMs that are deleted. A roll-out keeps those that stay stateful."""
    for disk in current.stateful_disks or []:
        name = disk.device_name
        edits = [c for c in changes if c.path[0] == "stateful_disks" and (name in c.path[1:2] or c.uncertain)]
        dropped = any(change.new is None or change.uncertain for change in edits)
        going = [*(deleted if edits or disk.delete_rule == _ERASED else []), *(rolled if dropped else [])]
        for loss in (loss for loss in going if loss.kind is Lost.VM):
            yield Loss(
                Lost.STATEFUL_DISK, name, loss.amount, loss.certain and not edits, path="stateful_disks"
            )


def update_notes(current: InstanceGroupSpec, changes: list[Difference]) -> Iterator[str]:
    dropped = {change.path[0] for change in changes if change.new is None and current.vm_count()}
    if "stateful_disks" in dropped:
        yield "A disk that is no longer stateful is erased when its VM is next repaired, updated or deleted."
    if dropped & {"stateful_internal_ips", "stateful_external_ips"}:
        yield "An address that is no longer stateful changes when its VM is next repaired or updated."


def delete_notes(current: InstanceGroupSpec) -> Iterator[str]:
    kept = [*(current.stateful_internal_ips or []), *(current.stateful_external_ips or [])]
    rules = [each.delete_rule for each in kept] + [disk.delete_rule for disk in current.stateful_disks or []]
    if "NEVER" in rules and current.vm_count():
        yield 'Stateful disks and addresses with delete_rule="NEVER" stay behind, unused and billing.'
