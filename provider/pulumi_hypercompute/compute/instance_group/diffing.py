"""Which edits of a group change nothing, and which change in place although their field would replace."""

from dataclasses import replace
from typing import Any

from ...core.schema.differ import Difference, state_only
from ...core.schema.fields import Change, dump
from ...core.schema.unknown import NotKnownError, has_unknown
from ..shared.spec import TEMPLATE, local_reservation
from . import defaults
from .arguments import GroupArguments

_KEYED = ("instance_flexibility_policy", "stateful_disks", "stateful_internal_ips", "stateful_external_ips")
_OF_THE_TEMPLATE = ("machine_type", "capacity", "reservation")
_KEPT_WHEN_UNSET = (*_OF_THE_TEMPLATE, "topology", "target_size", "distribution_policy_zones")


def reclassified(
    group: GroupArguments, current: GroupArguments, changes: list[Difference]
) -> list[Difference]:
    pinned = group.capacity is not None or current.topology is not None
    empty = current.target_size == 0 and not current.vm_count()
    movable = empty and not current.is_slice() and not group.is_slice()

    def harmless(change: Difference) -> bool:
        root = change.path[0]
        if root == "versions":
            return not change.uncertain and _has_versions_of(group, current)
        if change.new is None:
            return root in _KEPT_WHEN_UNSET or _would_default_to(group, current, change)
        if root == "reservation" and change.old is not None and not change.uncertain:
            old, new = (local_reservation(each, current.project) for each in (change.old, change.new))
            return bool(old == new or not pinned)
        return (root in _OF_THE_TEMPLATE and not pinned) or (root == "topology" and movable)

    def moves(change: Difference) -> bool:
        return movable and change.path[0] == "resource_policies"

    changes = state_only(changes, harmless)
    return [replace(change, change=Change.IN_PLACE) if moves(change) else change for change in changes]


def _has_versions_of(group: GroupArguments, current: GroupArguments) -> bool:
    """Whether the versions agree, in any order. A sole template is compared as `instance_template`."""
    if has_unknown(dump(group).get("versions")):
        return False
    old, new = (sorted(each.versions, key=lambda v: v.target_size is not None) for each in (current, group))
    if len(old) < 2 and len(new) < 2:
        return not new or new[0].name in (None, old[0].name if old else None)
    return len(old) == len(new) and all(
        TEMPLATE.same(was.instance_template, now.instance_template, group.location())
        and now.name in (None, was.name)
        and dump(was).get("target_size") == dump(now).get("target_size")
        for was, now in zip(old, new, strict=True)
    )


def _would_default_to(group: GroupArguments, current: GroupArguments, change: Difference) -> bool:
    """Whether a field that the program leaves unset already has the value that a create would give it."""
    if change.field.name in ("max_surge_fixed", "max_unavailable_fixed"):
        if change.field.name == "max_surge_fixed" and group.update_policy.replacement_method == "RECREATE":
            return bool(change.old == 0)
        return bool(change.old == len(current.distribution_policy_zones or [current.zone]))
    if not change.field.has_server_default or change.path[0] in _KEYED:
        return False
    facts = {name: getattr(current, name) for name in ("name", "machine_type", "topology", "capacity")}
    try:
        value: Any = group.replace(**defaults.required(group.replace(**facts)))
    except NotKnownError:
        return False
    for name in change.path:
        value = getattr(value, name)
    if change.field.name == "target_size_policies":
        return bool(value) and value[0].mode == change.old[0].mode
    return bool(value == change.old)
