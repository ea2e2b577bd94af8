"""What changes cost a group with stateful or standby VMs, a canary, or several machine types.

Google picks the VMs that an edit touches, so most of these losses are upper bounds.
"""

from collections.abc import Iterator
from typing import Any

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.fields import dump
from ...core.schema.losses import Loss, Lost, between
from ...core.schema.unknown import UNKNOWN, has_unknown
from .blocks import InstanceGroupStatus
from .sizes import POOLS
from .spec import InstanceGroupSpec

_ROLLED_OUT = {"instance_template", "versions", "all_instances_config", "update_policy"}
_ERASED = "ON_PERMANENT_INSTANCE_DELETION"


def is_mixed(current: InstanceGroupSpec, changes: list[Difference]) -> bool:
    """Whether its VMs differ now, or the edit does more to its versions than swap the template."""
    versioned = any(c.path[0] == "versions" and c.path[-1] != "instance_template" for c in changes)
    standby = current.target_stopped_size or current.target_suspended_size
    return bool(standby or len(current.versions) > 1 or current.selected_types() or versioned)


def of_update(
    current: InstanceGroupSpec,
    status: InstanceGroupStatus,
    wanted: InstanceGroupSpec,
    changes: list[Difference],
) -> Iterator[Loss]:
    pools = [change for change in changes if change.path[0] in POOLS]
    drops = {c.path[0]: (c.old or 0) - (0 if c.uncertain else c.new or 0) for c in pools}
    vms = max(len(status.instances), current.vm_count())
    pending = vms - sum(vm.status != "PENDING" for vm in status.instances)
    leaving, running = sum(max(drop, 0) for drop in drops.values()), max(drops.get("target_size", 0), 0)
    known = not any(change.uncertain for change in pools)
    if leaving and pending:
        yield Loss(Lost.QUEUE_PLACE, certain=False)
    yield from between(Lost.VM, known * (sum(drops.values()) - pending), leaving, cause="Shrinking the group")
    policy: Any = wanted.update_policy
    proactive = policy is UNKNOWN or policy.type is UNKNOWN or policy.type == "PROACTIVE"
    if proactive and any(change.path[0] in _ROLLED_OUT for change in changes):
        yield from between(Lost.VM, 0, vms - leaving, cause="The group's update_policy")
        running = current.target_size or 0
    types = [current.machine_type or "", *current.selected_types()]
    most = running * max(map(machines.chips, types))
    # The state does not say which machine type a canary has.
    unsure = running and len(current.versions) > 1
    yield from between(Lost.CHIPS, 0, max(most, status.running_chips) if unsure else most)


def stateful_disks(
    current: InstanceGroupSpec, wanted: InstanceGroupSpec | None, changes: list[Difference], vms: list[Loss]
) -> Iterator[Loss]:
    """The disks that go with the VMs lost in `vms`. A roll-out keeps those that stay stateful."""
    before = {disk.device_name: disk.delete_rule for disk in current.stateful_disks or []}
    after: Any = before
    if wanted and any(change.path[0] == "stateful_disks" for change in changes):
        listed: Any = dump(wanted, defaults=True).get("stateful_disks", [])
        after = {} if has_unknown(listed) else {disk["device_name"]: disk["delete_rule"] for disk in listed}
    for loss in (loss for loss in vms if loss.kind is Lost.VM):
        rolled = "update_policy" in loss.cause
        for name, rule in before.items():
            if name not in after or (not rolled and _ERASED in (rule, after[name])):
                certain = loss.certain and after.get(name) == rule
                yield Loss(Lost.STATEFUL_DISK, name, loss.amount, certain, path="stateful_disks")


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
