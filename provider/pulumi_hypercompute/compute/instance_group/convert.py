"""Converts between an instance group's spec and its JSON."""

from collections.abc import Iterable

from ...core.gcp.api_errors import Json
from ...core.schema.differ import Difference
from ...core.schema.mapper import dig, json_path, mapped_fields, put, to_json
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last, relative
from ..shared.convert import from_json, identity, tagged_body
from ..shared.spec import TEMPLATE
from .spec import InstanceGroupSpec


def group_body(spec: InstanceGroupSpec, owner_tag: OwnerTag) -> Json:
    """The JSON that creates a group. The defaults in `spec` have been filled in."""
    body = tagged_body(spec, owner_tag) | {"instanceTemplate": template_of(spec)}
    if zones := spec.distribution_policy_zones:
        listed = [{"zone": f"projects/{spec.project}/zones/{zone}"} for zone in dict.fromkeys(zones)]
        put(body, ("distributionPolicy", "zones"), listed)
    return body


def template_of(spec: InstanceGroupSpec) -> str:
    return TEMPLATE.expand(spec.instance_template or "", spec.location())


def is_bulk(group: Json) -> bool:
    return bool(dig(group, "targetSizePolicy", "mode") == "BULK")


def group_spec(resource_id: str, body: Json) -> InstanceGroupSpec:
    """A live group as a spec, without the fields that come from its template and policy."""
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
        if change.path[0] == "instance_template":
            patch["versions"] = [{"instanceTemplate": template_of(spec)}]
        elif mapped := mapped_fields(InstanceGroupSpec).get(change.path[0]):
            (_, api, _), path = mapped, json_path(InstanceGroupSpec, change.path)
            value = dig(whole, *path)
            put(patch, path, value or [] if api.listed else value)
    if dig(patch, "distributionPolicy") is not None:
        # Google takes a new shape only with a redistribution type that suits it.
        patch["distributionPolicy"]["targetShape"] = spec.distribution_policy_target_shape or "EVEN"
        redistribution = spec.update_policy.instance_redistribution_type
        put(patch, ("updatePolicy", "instanceRedistributionType"), redistribution)
    return patch
