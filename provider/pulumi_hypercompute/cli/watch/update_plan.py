"""Tells healing from edits in an update plan, the file that `pulumi preview --save-plan` writes.

The plan is read rather than the printed preview, which masks secrets, and so an edit to one.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

from ...engine import RECORD_KEY
from ...engine.exported import revealed
from ...engine.state import ResourceMeta
from ..stack import DeployedStack

_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_IN_PLACE = {"same", "update", "read", "refresh"}
_OPTIONS = ("timeouts", "replace_on", "retained", "create_first", "connection")


def _is_encrypted(value: Any) -> bool:
    return '"ciphertext"' in json.dumps(value)


def with_dependents(stack: DeployedStack, urns: Collection[str]) -> list[str]:
    """`urns`, and all that depends on them at any remove, in the state's order."""
    found: dict[str, None] = {}
    for entry in stack.entries:
        if entry["urn"] in urns or not found.keys().isdisjoint(entry.get("dependencies") or ()):
            found[entry["urn"]] = None
    return list(found)


class UpdatePlan:
    def __init__(self, plan: dict[str, Any], stack: DeployedStack, watched: Collection[str]) -> None:
        self._plans: dict[str, Any] = plan.get("resourcePlans") or {}
        self._entries = {entry["urn"]: entry for entry in stack.entries if not entry.get("delete")}
        self._moving = set(with_dependents(stack, watched))
        # A readiness check owns nothing, so replacing it only runs it again.
        self._checks = {each.urn for each in stack.resources if each.kind == "WorkerGroup"}

    def edits(self) -> dict[str, str]:
        """The resources that the program has added, removed or edited, each with what differs."""
        found: dict[str, str] = {}
        for urn, plan in self._plans.items():
            steps = plan.get("steps") or ()
            if urn not in self._entries:
                found |= {urn: "added"} if "create" in steps else {}
            elif "delete" in steps:
                found[urn] = "removed"
            elif keys := [key for key, follows in self._differences(urn) if not follows]:
                found[urn] = ", ".join(sorted(keys))
        return found

    def followers(self) -> set[str]:
        """The resources with a new input that comes from a watched one. An edit to it would look the same."""
        known = self._plans.keys() & self._entries.keys() - self._checks
        return {urn for urn in known if any(follows for _, follows in self._differences(urn))}

    def replacements(self) -> set[str]:
        """The resources that would be deleted or made anew."""
        known = self._plans.keys() & self._entries.keys() - self._checks
        return {urn for urn in known if not _IN_PLACE.issuperset(self._plans[urn].get("steps") or ())}

    def replaces_with_secrets(self) -> bool:
        """Whether a resource that is made anew seems to differ in a value that is encrypted."""
        diffs = ((self._plans[urn].get("goal") or {}).get("inputDiff") for urn in self.replacements())
        return any(_is_encrypted(diff) for diff in diffs)

    def _differences(self, urn: str) -> Iterator[tuple[str, bool]]:
        """Each input or option that is not as deployed, and whether it comes from a watched resource."""
        entry, goal = self._entries[urn], self._plans[urn].get("goal")
        if not goal:
            return
        if bool(goal.get("protect")) != bool(entry.get("protect")):
            yield "protect", False
        diff, deployed = goal.get("inputDiff") or {}, entry.get("inputs") or {}
        inputs = dict.fromkeys(diff.get("deletes") or ()) | (diff.get("adds") or {})
        sources = goal.get("propertyDependencies") or {}
        for key, value in (inputs | (diff.get("updates") or {})).items():
            if key == RECORD_KEY:  # The rest of it changes with the library's release, or with other inputs.
                new, old = (ResourceMeta.of(revealed(props)) for props in ({key: value or {}}, deployed))
                if any(getattr(new, option) != getattr(old, option) for option in _OPTIONS):
                    yield "options", False
            elif _is_encrypted(value) or revealed(value) != revealed(deployed.get(key)):  # Or it is drift.
                yield (
                    key,
                    _UNKNOWN in json.dumps(value) or not self._moving.isdisjoint(sources.get(key) or ()),
                )
