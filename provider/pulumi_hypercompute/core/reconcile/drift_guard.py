"""Holds the program against the live object, and refuses whatever no preview has shown."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ...errors import RefusedError
from ..schema.differ import Differ, Difference, held_paths, related
from ..schema.fields import Change, dotted
from ..schema.merging import absorb
from ..schema.spec import CloudSpec
from .lifecycle import Observed
from .state import Record


def _changes(live: CloudSpec, spec: CloudSpec, differ: Differ, kind: Change) -> list[Difference]:
    return [change for change in spec.revise(live, differ.compare(live, spec)) if change.change is kind]


def edits(
    live: CloudSpec, spec: CloudSpec, differ: Differ, paths: Collection[str] | None = None
) -> list[Difference]:
    """The in-place changes that `live` still lacks, among `paths` if given."""
    return [
        change
        for change in _changes(live, spec, differ, Change.IN_PLACE)
        if paths is None or any(related(dotted(change.path), path) for path in paths)
    ]


def vet_takeover(
    found: Observed[Any], spec: CloudSpec, differ: Differ, secret_paths: Collection[str], *, resumed: bool
) -> list[str]:
    """Refuses a resume or adoption that would replace or disturb it. Returns notes for the user."""
    untouched = "It was left untouched. Make the program match it first; a later edit then shows in preview."
    if fixed := _changes(found.spec, spec, differ, Change.REPLACE):
        whose = "An earlier run made it" if resumed else "It cannot be adopted: it exists"
        listed = "\n  ".join(change.describe(secret_paths) for change in fixed)
        raise RefusedError(
            f"{whose} with values that only a replacement could change (cloud => program):\n  {listed}",
            untouched,
        )
    due = edits(found.spec, spec, differ)
    if not resumed and (listed := "\n  ".join(spec.disturbances(found.spec, due))):
        raise RefusedError(
            f"It cannot be adopted, as matching the program would disturb it:\n  {listed}", untouched
        )
    return list(spec.notes(found.spec, due, found.status))


def vet_update(
    found: Observed[Any], record: Record, spec: CloudSpec, differ: Differ, planned: list[Difference]
) -> None:
    """Refuses an update that costs the live object more than it would have cost the stored one."""
    if found.mark and found.mark.supersedes(record.mark) and found.mark.owner != record.owner:
        raise RefusedError(
            "Another resource has adopted it, so it was left untouched.",
            "Remove it from this program, which then deletes nothing.",
        )
    for change in _changes(found.spec, spec, differ, Change.REPLACE):
        if any(change.path == each.path for each in planned):
            raise RefusedError(
                f"It has changed since the last refresh: {dotted(change.path)} now needs a replacement.",
                "Run `pulumi up --refresh`.",
            )
    if record.unfinished:
        return
    shown = [change for change in planned if change.change is Change.IN_PLACE]
    # In the state's spelling, and with those entries of others that the program now names.
    named = replace(differ, held={*differ.held, *held_paths(spec, differ.defaulted)})
    live = absorb(record.spec, found.spec, named, drift=True)
    due = edits(live, spec, differ, [dotted(change.path) for change in shown])
    told = set(spec.disturbances(record.spec, shown))
    if unseen := "\n  ".join(loss for loss in spec.disturbances(live, due) if loss not in told):
        list(spec.notes(live, due, found.status))  # Its own refusal is more exact.
        raise RefusedError(
            f"It was left untouched, as the edit would cost more than preview showed:\n  {unseen}",
            "Run `pulumi up --refresh`. If somebody else made an entry of that name, pick another name, "
            "or first make the program match that entry.",
        )
