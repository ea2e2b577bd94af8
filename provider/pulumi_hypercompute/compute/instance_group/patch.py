"""The merge patch that carries a group's edits."""

from collections.abc import Iterable
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.schema.differ import Difference
from ...core.schema.mapper import dig, json_path, mapped_fields, put, to_json
from .convert import versions_json
from .sizes import POOLS
from .spec import InstanceGroupSpec

_SHAPE = ("distributionPolicy", "targetShape")
_SURGE, _UNAVAILABLE = ("updatePolicy", "maxSurge"), ("updatePolicy", "maxUnavailable")


def group_patch(spec: InstanceGroupSpec, changes: Iterable[Difference], live: Json) -> Json:
    """Gives the changed paths of `live` their values in a completed spec, or clears them."""
    patch: Json = {}
    whole = to_json(spec, spec.location())
    for change in changes:
        root = change.path[0]
        if root in ("instance_template", "versions"):
            patch["versions"] = versions_json(spec)
        elif mapped := mapped_fields(InstanceGroupSpec).get(root):
            path = json_path(InstanceGroupSpec, change.path)
            if path[:2] in (_SURGE, _UNAVAILABLE):  # A number and a percentage exclude each other.
                path = path[:2]
            value = _replacing(dig(live, *path), dig(whole, *path))
            put(patch, path, value or [] if mapped[1].listed else value or 0 if root in POOLS else value)
    _add_what_edits_need(patch, whole, live)
    return patch


def _replacing(old: Any, new: Any) -> Any:
    """The patch that turns `old` into `new`. Google merges objects, so a key goes only if it is null."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: _replacing(old.get(key), new.get(key)) for key in old | new if key != "calculated"}


def _add_what_edits_need(patch: Json, whole: Json, live: Json) -> None:
    """Google takes some edits only together with others, which the program may have left to defaults."""
    reshaping = patch.keys() & {"instanceFlexibilityPolicy", "resourcePolicies"} and dig(whole, *_SHAPE)
    if "distributionPolicy" in patch or (reshaping and dig(live, *_SHAPE) == "EVEN"):
        put(patch, _SHAPE, dig(whole, *_SHAPE) or "EVEN")
    needed = []
    if "distributionPolicy" in patch or ("statefulPolicy" in patch and "statefulPolicy" in whole):
        needed.append(("updatePolicy", "instanceRedistributionType"))
    recreates = dig(whole, "updatePolicy", "replacementMethod") == "RECREATE"
    if recreates and patch.keys() & {"updatePolicy", "statefulPolicy"}:
        needed += [("updatePolicy", "replacementMethod"), _SURGE]
    for path in needed:
        if (value := dig(whole, *path)) is not None:
            put(patch, path, _replacing(dig(live, *path), value))
