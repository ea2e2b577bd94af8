"""The defaults that a group's topology, capacity and policies require. A create sends them."""

from typing import Any

from ...catalog import machines
from .arguments import GroupArguments
from .blocks import TargetSizePolicy, UpdatePolicy
from .sizes import most_vms


def target_shape(group: GroupArguments) -> str | None:
    if group.distribution_policy_target_shape or not group.region:
        return group.distribution_policy_target_shape
    if group.resource_policies.workload_policy or group.topology or group.capacity == "flex-start":
        return "ANY_SINGLE_ZONE"
    return "BALANCED" if group.selected_types() else None


def required(group: GroupArguments) -> dict[str, Any]:
    """The fields that have such a default, each with the program's value if it gave one."""
    shape, repairs = group.shape(), group.instance_lifecycle_policy
    # Google's guides to dense A3 and A4 groups turn repairs off.
    dense = group.resource_policies.workload_policy or group.capacity == "reserved"
    clustered = dense and machines.family(group.machine_type or "").distances
    if group.is_slice() or group.capacity == "flex-start" or clustered:
        repairs = repairs.replace(default_action_on_failure=repairs.default_action_on_failure or "DO_NOTHING")
    bulk = [TargetSizePolicy(mode="BULK")] if group.is_slice() else None
    large = not group.topology and group.vm_count() > most_vms(regional=bool(group.region), paginated=False)
    paged = "PAGINATED" if large else None
    return {
        "target_size": (shape.hosts if shape else 0) if group.target_size is None else group.target_size,
        "base_instance_name": group.base_instance_name or (group.name or "")[:58],
        "target_size_policies": group.target_size_policies or bulk,
        "distribution_policy_target_shape": target_shape(group),
        "instance_lifecycle_policy": repairs,
        "update_policy": _update_policy(group),
        "list_managed_instances_results": group.list_managed_instances_results or paged,
    }


def _update_policy(group: GroupArguments) -> UpdatePolicy:
    policy = group.update_policy.replace()
    if group.region and policy.instance_redistribution_type is None:
        moves = target_shape(group) in (None, "EVEN") and not group.is_stateful()
        policy.instance_redistribution_type = "PROACTIVE" if moves else "NONE"
    if policy.type == "PROACTIVE" and group.is_stateful():
        policy.replacement_method = policy.replacement_method or "RECREATE"
    if policy.replacement_method == "RECREATE" and policy.max_surge_percent is None:
        policy.max_surge_fixed = policy.max_surge_fixed or 0
    return policy
