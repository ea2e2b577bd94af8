"""What changes cost a group with standby VMs, a canary, or several machine types.

Google picks the VMs that an edit touches, so most of these losses are upper bounds.
"""

from ...catalog import machines
from ...core.schema.differ import Difference
from ...core.schema.losses import Loss, Lost, between
from .blocks import InstanceGroupStatus
from .sizes import POOLS
from .spec import InstanceGroupSpec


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
    current: InstanceGroupSpec, status: InstanceGroupStatus, changes: list[Difference], rolls: bool
) -> tuple[list[Loss], list[Loss]]:
    """What shrinking loses, and what a roll-out, if there is one, loses of the rest."""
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
    if not rolls:
        return shrunk, []
    rolled = between(Lost.VM, 0, vms - leaving, cause="The group's update_policy")
    return shrunk, [*rolled, *between(Lost.CHIPS, 0, held - freed)]
