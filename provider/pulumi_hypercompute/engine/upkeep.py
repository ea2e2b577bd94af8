"""What a plan needs beside the program's edits: a new owner tag, or an object that was being deleted."""

from dataclasses import replace
from typing import Any

from ..core.reconcile.state import DesiredState, StoredState
from ..core.schema.fields import Flag
from ..errors import RefusedError
from .planning import Plan


def with_upkeep(plan: Plan, stored: StoredState[Any, Any], desired: DesiredState[Any]) -> Plan:
    if plan.replaces:
        return replace(plan, refusal=plan.refusal or _unconfirmed_adoption(plan, desired))
    noun, notes = desired.spec.noun, []
    if stored.deleting:
        notes.append(f"A delete of the {noun} had begun. If it is gone, this update creates it again.")
    if stored.owner != desired.owner and not stored.dead:
        notes.append(
            f"The {noun}'s stack has changed, so this update renews its owner tag. Nothing restarts."
        )
    return replace(plan, changes=plan.changes or bool(notes), notes=[*notes, *plan.notes])


def _unconfirmed_adoption(plan: Plan, desired: DesiredState[Any]) -> RefusedError | None:
    """Refuses to give up one object for another that has to exist, and that preview cannot look for."""
    spec = desired.spec
    if getattr(spec, "adopt", None) != "required" or set(plan.replaces).isdisjoint(spec.flagged(Flag.IN_ID)):
        return None
    return RefusedError(
        f'The {spec.noun} would be deleted before it is known whether adopt="required" finds its successor.',
        "Adopt the other one under a new logical name. To create the successor instead, leave adopt out.",
    )
