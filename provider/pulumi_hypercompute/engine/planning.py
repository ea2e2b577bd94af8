"""Decides whether a resource stays, is updated or is replaced, and writes preview's warnings."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..core.reconcile.state import DesiredState, StoredState
from ..core.schema.differ import (
    Differ,
    Difference,
    PropertyDiff,
    managed_fields_of,
    paths_overlap,
    property_diff,
)
from ..core.schema.fields import Block, Change, Flag, dotted, fields_of
from ..core.schema.losses import Loss, describe, losses_of, possible, worst_first
from ..core.schema.references import Location
from ..core.schema.spec import CloudSpec, Spec
from ..core.schema.unknown import UNKNOWN, NotKnownError
from ..errors import RefusedError
from .state import ResourceMeta


@dataclass(frozen=True)
class Plan:
    changes: bool
    replaces: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refusal: RefusedError | None = None
    delete_first: bool = True
    differences: list[PropertyDiff] = field(default_factory=list)
    """The detailed diff. It has no entry for being dead or unfinished, which no property causes."""
    losses: list[Loss] = field(default_factory=list)
    """The most that this step takes away, worst first. `notes` has them in words."""


def keep_equivalent_inputs(before: DesiredState[Spec], now: DesiredState[Spec]) -> Spec:
    """The new spec, in which each argument whose meaning is unchanged keeps its stored value."""
    old: Spec = before.spec
    new: Spec = now.spec
    differ = Differ(old.location(), managed_fields_of(old, before.defaulted), now.defaulted)
    edited = {change.path[0] for change in differ.compare(old, new)}
    kept = {
        name: getattr(old, name)
        for name, declared in fields_of(type(new)).items()
        if name not in edited and declared.marker(Change) is not Change.NEVER
    }
    return new.replace(**kept)


def plan(
    stored: StoredState[Spec, Block],
    desired: DesiredState[Spec],
    meta: ResourceMeta,
    secret_paths: Collection[str],
    cascade: bool,
) -> Plan:
    """With `cascade`, unknowns stand for the outputs of a resource that is about to be deleted."""
    wanted: Spec = desired.spec.resolved_at(Location.of(stored.id))
    changes = stored.differ(desired).compare(stored.spec, wanted)
    with contextlib.suppress(NotKnownError):
        changes = wanted.customize_diff(stored.spec, changes)
    if cascade and _gets_new_name(desired):
        # It may be in use. Its own step replaces it, create first, once the values are known.
        replacing, result = [], Plan(changes=True)
    else:
        replacing = [change for change in changes if _forces_replacement(change, meta.replace_on)]
        reasons = [
            f"{dotted(change.path)} comes from a resource that is replaced"
            if cascade
            else change.describe(secret_paths)
            for change in replacing
        ]
        certain = cascade or not all(change.uncertain for change in replacing)
        # A guard has to be lifted in the state before the delete that it permits.
        lifts_guard = any(change.field.has(Flag.GUARD) for change in changes) and stored.spec.delete_blocker()
        if stored.dead and _replaces_dead(wanted, stored) and (replacing or not lifts_guard):
            reasons, certain = [f"it is dead ({stored.dead})", *reasons], True
        if reasons:
            result = _replacement(stored, desired, replacing, "; ".join(reasons), certain, meta.retained)
        else:
            result = _update(stored, wanted, changes, secret_paths)
    diffs = (property_diff(each, stored.spec, wanted, each in replacing, secret_paths) for each in changes)
    return replace(result, differences=list(dict.fromkeys(diffs)))


def _gets_new_name(desired: DesiredState[Spec]) -> bool:
    return desired.spec.creates_first and "name" in desired.defaulted


def _forces_replacement(change: Difference, replace_on: Collection[str]) -> bool:
    listed = any(not path or paths_overlap(dotted(change.path), path) for path in replace_on)
    return change.change is Change.REPLACE or (change.change is Change.IN_PLACE and listed)


def _replaces_dead(wanted: Spec, stored: StoredState[Spec, Block]) -> bool:
    with contextlib.suppress(NotKnownError):
        return bool(wanted.replaces_dead(stored.status))
    return True


def _update(
    stored: StoredState[Spec, Block], wanted: Spec, changes: list[Difference], secret_paths: Collection[str]
) -> Plan:
    notes, lost = [], []
    if stored.unfinished:
        notes.append(f"The {wanted.noun}'s {stored.unfinished} did not finish; this update resumes it.")
    if edits := [change for change in changes if change.change is Change.IN_PLACE]:
        losses = losses_of(stored.spec, stored.status)
        lost = worst_first(losses.of_update(wanted, edits))
        notes += [" ".join(describe(lost, secret_paths))] if lost else []
        try:
            with contextlib.suppress(NotKnownError):  # The warnings up to the first unknown are kept.
                notes.extend(losses.update_notes(wanted, edits))
        except RefusedError as refusal:
            return Plan(changes=True, refusal=refusal)
    return Plan(changes=bool(changes or (stored.unfinished and not stored.dead)), notes=notes, losses=lost)


def _replacement(
    stored: StoredState[Spec, Block],
    desired: DesiredState[Spec],
    replacing: list[Difference],
    why: str,
    certain: bool,
    retained: bool,
) -> Plan:
    keys = list(dict.fromkeys(change.path[0] for change in replacing)) or ["state"]
    old: Spec = stored.spec
    new: Spec = desired.spec
    new_id = _gets_new_name(desired) or not set(keys).isdisjoint(new.flagged(Flag.IN_ID))
    delete_first = not (new.creates_first and new_id)
    # A guard that this very edit raises counts too.
    guards = {name: getattr(new, name) for name in new.flagged(Flag.GUARD)}
    guarded = old.replace(**{name: value for name, value in guards.items() if value is not UNKNOWN})
    blocker = (old.delete_blocker() or guarded.delete_blocker() or new.create_blocker()) if certain else None
    sentences = [f"The {new.noun} {'will' if certain else 'may'} be replaced because {why}."]
    lost: list[Loss] = []
    abandoned = getattr(old, "deletion_policy", None) == "ABANDON"
    if isinstance(new, CloudSpec) and (abandoned or retained):
        setting = 'deletion_policy="ABANDON"' if abandoned else "retain_on_delete"
        if not stored.dead:
            sentences.append(f"The old {new.noun} is left as it is, because of {setting}.")
            if certain and not new_id:
                blocker = blocker or RefusedError(
                    f"The new one cannot be created, as {setting} leaves the old object under the same name.",
                    f"Give it a new name= as well, or drop {setting} in an `up` of its own.",
                )
    elif delete_first:
        losses = losses_of(old, stored.status)
        lost = worst_first(losses.of_delete() if certain else possible(losses.of_delete()))
        if cost := [*describe(lost), *losses.delete_notes()]:
            sentences += [f"The old {new.noun} is deleted first.", *cost]
    if blocker:
        refusal = RefusedError(f"The {new.noun} would be replaced ({why}). {blocker.message}", blocker.hint)
        return Plan(changes=True, replaces=keys, refusal=refusal)
    if stored.dead and not replacing:
        sentences.append(f"If the {new.noun} was repaired after the last refresh, run `pulumi up --refresh`.")
    return Plan(
        changes=True, replaces=keys, notes=[" ".join(sentences)], delete_first=delete_first, losses=lost
    )
