"""Converts between an instance group's spec and its JSON."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.gcp.api_errors import Json
from ...core.gcp.reading import dig
from ...core.schema.differ import Difference
from ...core.schema.fields import fields_of
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last, relative
from ..shared.convert import (
    _api,
    _put,
    _sent,
    from_json,
    identity,
    tagged_body,
    to_json,
)
from .spec import InstanceGroupSpec


def group_body(spec: InstanceGroupSpec, owner_tag: OwnerTag) -> Json:
    """`spec` has been completed."""
    body = tagged_body(spec, owner_tag) | {"instanceTemplate": template_of(spec)}
    if spec.target_size_policies:
        body["targetSizePolicy"] = body["targetSizePolicy"][0]
    if zones := spec.distribution_policy_zones:
        listed = [{"zone": f"projects/{spec.project}/zones/{zone}"} for zone in dict.fromkeys(zones)]
        _put(body, ["distributionPolicy", "zones"], listed)
    return body


def template_of(spec: InstanceGroupSpec) -> str:
    template: str = _sent(
        fields_of(InstanceGroupSpec)["instance_template"], spec.instance_template, spec.location()
    )
    return template


def is_bulk(group: Json) -> bool:
    return bool(dig(group, "targetSizePolicy", "mode") == "BULK")


def group_spec(resource_id: str, body: Json) -> InstanceGroupSpec:
    """Without what only its template and policy can tell."""
    templates = [version.get("instanceTemplate") for version in body.get("versions", [])]
    mode = "BULK" if is_bulk(body) else "INDIVIDUAL"
    zones = sorted(last(found["zone"]) for found in dig(body, "distributionPolicy", "zones") or [])
    return from_json(
        InstanceGroupSpec,
        {"targetSize": 0} | body | {"targetSizePolicy": [{"mode": mode}]},
        **identity(InstanceGroupSpec, resource_id, body),
        instance_template=relative(next(filter(None, templates), body.get("instanceTemplate", ""))),
        distribution_policy_zones=zones or None,
    )


def group_patch(spec: InstanceGroupSpec, changes: Iterable[Difference]) -> Json:
    """The merge patch that gives the changed paths their values in a completed spec, or clears them."""
    patch: Json = {}
    whole = to_json(spec, spec.location())
    for change in changes:
        root, *inner = change.path
        path, listed = _api(InstanceGroupSpec, root)
        if root == "instance_template":
            patch["versions"] = [{"instanceTemplate": template_of(spec)}]
        elif path and listed:
            _put(patch, path, dig(whole, *path) or [])
        elif path:
            if inner:
                path = [
                    *path,
                    *(_api(fields_of(InstanceGroupSpec)[root].type, inner[0])[0] or ()),
                    *inner[1:],
                ]
            _put(patch, path, dig(whole, *path))
    if dig(patch, "distributionPolicy") is not None:
        # Google takes a new shape only with a redistribution type that suits it.
        patch["distributionPolicy"]["targetShape"] = spec.distribution_policy_target_shape or "EVEN"
        _put(
            patch,
            ["updatePolicy", "instanceRedistributionType"],
            spec.update_policy.instance_redistribution_type,
        )
    return patch
