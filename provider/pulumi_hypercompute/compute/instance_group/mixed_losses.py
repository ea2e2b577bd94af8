"""What changes cost a group with stateful or standby VMs, a canary, or several machine types.

Google picks the VMs that an edit touches, so most of these losses are upper bounds.
"""

from collections.abc import Iterator
from typing import Any

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.losses import Loss, Lost, between
from ...core.schema.unknown import UNKNOWN
from .blocks import InstanceGroupStatus
from .sizes import POOLS
from .spec import InstanceGroupSpec

_ROLLED_OUT = {"instance_template", "versions", "all_instances_config", "update_policy"}
_ERASED = "ON_PERMANENT_INSTANCE_DELETION"


def is_mixed(current: InstanceGroupSpec, changes: list[Difference]) -> bool:
    """Whether its VMs differ, before or after the edit. A mere swap of the template does not count."""
    standby = current.target_stopped_size or current.target_suspended_size
    mixes = any(
        change.path[0] in POOLS[1:]
        or (change.path[0] == "versions" and change.path[-1] != "instance_template")
        for change in changes
    )
    return bool(standby or len(current.versions) > 1 or current.selected_types() or mixes)


def of_update(
    current: InstanceGroupSpec,
    status: InstanceGroupStatus,
    wanted: InstanceGroupSpec,
    changes: list[Difference],
) -> tuple[list[Loss], list[Loss]]:
    """What shrinking loses, and what a roll-out loses of the rest."""
    pools = [change for change in changes if change.path[0] in POOLS]
    drops = {c.path[0]: (c.old or 0) - (0 if c.uncertain else c.new or 0) for c in pools}
    vms = max(len(status.instances), current.vm_count())
    pending = vms - sum(vm.status != "PENDING" for vm in status.instances)
    leaving, running = sum(max(drop, 0) for drop in drops.values()), max(drops.get("target_size", 0), 0)
    least = 0 if any(change.uncertain for change in pools) else sum(drops.values()) - pending
    each = max(map(machines.chips, [current.machine_type or "", *current.selected_types()]))
    # The state does not say which machine type a canary has.
    held = max(status.running_chips, each * (current.target_size or 0))
    freed = held if running and len(current.versions) > 1 else running * each
    shrunk = [
        *([Loss(Lost.QUEUE_PLACE, certain=False)] if leaving and pending else []),
        *between(Lost.VM, least, leaving, cause="Shrinking the group"),
        *between(Lost.CHIPS, 0, freed),
    ]
    policy: Any = wanted.update_policy
    proactive = policy is UNKNOWN or policy.type is UNKNOWN or policy.type == "PROACTIVE"
    if not (proactive and any(change.path[0] in _ROLLED_OUT for change in changes)):
        return shrunk, []
    rolled = between(Lost.VM, 0, vms - leaving, cause="The group's update_policy")
    return shrunk, [*rolled, *between(Lost.CHIPS, 0, held - freed)]


def stateful_disks(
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


def notes(current: InstanceGroupSpec, changes: list[Difference]) -> Iterator[str]:
    dropped = {change.path[0] for change in changes if change.new is None and current.vm_count()}
    if "stateful_disks" in dropped:
        yield "A disk that is no longer stateful is erased when its VM is next repaired, updated or deleted."
    if dropped & {"stateful_internal_ips", "stateful_external_ips"}:
        yield "An address that is no longer stateful changes when its VM is next repaired or updated."
    if any(change.path[0] == "target_pools" and change.old for change in changes):
        yield "The VMs stop getting traffic from any target pool that is no longer listed."
    if any(change.path[0] == "named_ports" and change.old for change in changes):
        yield "A backend service that uses a port which is changed or no longer listed loses its traffic."


def delete_notes(current: InstanceGroupSpec) -> Iterator[str]:
    kept = [*(current.stateful_internal_ips or []), *(current.stateful_external_ips or [])]
    rules = [each.delete_rule for each in kept] + [disk.delete_rule for disk in current.stateful_disks or []]
    if "NEVER" in rules and current.vm_count():
        yield 'Stateful disks and addresses with delete_rule="NEVER" stay behind, unused and billing.'
