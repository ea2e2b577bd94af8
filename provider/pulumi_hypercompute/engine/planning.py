"""What preview says: whether a resource stays, changes or is replaced, why, and at what loss."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ..core.reconcile.state import DesiredState, StoredState
from ..core.schema.differ import Differ, Difference, managed_fields_of, paths_overlap
from ..core.schema.fields import Change, Flag, dotted, fields_of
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


def differences(current: Spec, wanted: Spec, differ: Differ) -> list[Difference]:
    changes = differ.compare(current, wanted)
    try:
        return wanted.customize_diff(current, changes)
    except NotKnownError:
        return changes


def keep_equivalent_inputs(before: DesiredState, now: DesiredState) -> Spec:
    """The new spec, with the stored text of each argument that means the same, our defaults included."""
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
    stored: StoredState,
    desired: DesiredState,
    meta: ResourceMeta,
    secret_paths: Collection[str],
    cascade: bool,
) -> Plan:
    """With `cascade`, unknowns stand for the outputs of a resource that is about to be deleted."""
    if cascade and desired.spec.creates_first and "name" in desired.defaulted:
        # It may be in use. Its own step replaces it, create first, once the values are known.
        return Plan(changes=True)
    wanted: Spec = desired.spec.resolved_at(Location.of(stored.id))
    changes = differences(stored.spec, wanted, stored.differ(desired))
    fixed = [
        change
        for change in changes
        if change.change is Change.REPLACE
        or (change.change is Change.IN_PLACE and _is_listed(change, meta.replace_on))
    ]
    reasons = [change.describe(secret_paths) for change in fixed]
    certain = cascade or not all(change.uncertain for change in fixed)
    if cascade:
        reasons = [f"{dotted(change.path)} comes from a resource that is replaced" for change in fixed]
    if stored.dead and _known(lambda: wanted.replaces_dead(stored.status), True):
        # The guard has to be in the state before the delete that it permits.
        lifts_guard = stored.spec.delete_blocker() and any(c.field.has(Flag.GUARD) for c in changes)
        if fixed or not lifts_guard:
            reasons, certain = [f"it is {stored.dead}", *reasons], True
    if reasons:
        return _replacement(stored, desired, fixed, reasons, certain, meta.retained)
    notes = [f"Its {stored.unfinished} did not finish; this update resumes it."] if stored.unfinished else []
    edits = [change for change in changes if change.change is Change.IN_PLACE]
    try:
        for note in wanted.plan_warnings(stored.spec, edits, stored.status) if edits else ():
            notes.append(note)
    except NotKnownError:
        pass
    except RefusedError as refusal:
        return Plan(changes=True, refusal=refusal)
    return Plan(changes=bool(changes or (stored.unfinished and not stored.dead)), notes=notes)


def _is_listed(change: Difference, paths: Collection[str]) -> bool:
    return any(not path or paths_overlap(dotted(change.path), path) for path in paths)


def _replacement(
    stored: StoredState,
    desired: DesiredState,
    fixed: list[Difference],
    reasons: list[str],
    certain: bool,
    retained: bool,
) -> Plan:
    keys = list(dict.fromkeys(change.path[0] for change in fixed)) or ["state"]
    why = "; ".join(reasons)
    wanted: Spec = desired.spec
    renamed = wanted.creates_first and "name" in desired.defaulted
    new_id = renamed or not set(keys).isdisjoint(wanted.flagged(Flag.IN_ID))
    delete_first = not (wanted.creates_first and new_id)
    # A guard that this very edit raises counts too.
    guards = {name: getattr(wanted, name) for name in wanted.flagged(Flag.GUARD)}
    guarded = stored.spec.replace(**{name: value for name, value in guards.items() if value is not UNKNOWN})
    if certain and (
        blocker := stored.spec.delete_blocker() or guarded.delete_blocker() or wanted.create_blocker()
    ):
        refusal = RefusedError(
            f"The {wanted.noun} would be replaced ({why}). {blocker.message}", blocker.hint
        )
        return Plan(changes=True, replaces=keys, refusal=refusal)
    note = f"{'Replaced' if certain else 'May be replaced'} because {why}."
    abandoned = getattr(stored.spec, "deletion_policy", None) == "ABANDON"
    if isinstance(wanted, CloudSpec) and (abandoned or retained):
        setting = 'deletion_policy="ABANDON"' if abandoned else "retain_on_delete"
        if certain and not new_id and not stored.dead:
            refusal = RefusedError(
                f"It would be replaced ({why}), but {setting} leaves the old object under the same name.",
                f"Give it a new name= as well, or drop {setting} in an `up` of its own.",
            )
            return Plan(changes=True, replaces=keys, refusal=refusal)
        note += "" if stored.dead else f" The old object is left as it is, because of {setting}."
    elif delete_first and (loss := stored.spec.replace_impact(stored.status)):
        note += f" It is deleted first, which {loss}."
    if stored.dead and not fixed:
        note += " If it has been repaired since it was last read, run `pulumi up --refresh` instead."
    return Plan(changes=True, replaces=keys, notes=[note], delete_first=delete_first)


def _known(question: Callable[[], bool], otherwise: bool) -> bool:
    try:
        return bool(question())
    except NotKnownError:
        return otherwise
