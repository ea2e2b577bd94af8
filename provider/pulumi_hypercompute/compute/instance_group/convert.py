"""Converts between an instance group's spec and its JSON."""

from ...core.gcp.api_errors import Json
from ...core.schema.mapper import dig, put, to_json
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last, relative
from ..shared.convert import from_json, identity, tagged_body
from ..shared.spec import TEMPLATE
from .blocks import Version
from .flexibility import FlexibilityPolicy
from .spec import InstanceGroupSpec


def group_body(spec: InstanceGroupSpec, owner_tag: OwnerTag) -> Json:
    """The JSON that creates a group. The defaults in `spec` have been filled in."""
    body, versions = tagged_body(spec, owner_tag), versions_json(spec)
    body |= (
        versions[0]
        if versions[0].keys() == {"instanceTemplate"} and not versions[1:]
        else {"versions": versions}
    )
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
    versions = [_version(each) for each in body.get("versions", []) if each.get("instanceTemplate")]
    templates = [version.instance_template for version in versions if version.target_size is None]
    mode = "BULK" if is_bulk(body) else "INDIVIDUAL"
    zones = sorted(last(found["zone"]) for found in dig(body, "distributionPolicy", "zones") or [])
    live = from_json(
        InstanceGroupSpec,
        {"targetSize": 0} | body | {"targetSizePolicy": [{"mode": mode}]},
        **identity(InstanceGroupSpec, resource_id, body),
        instance_template=relative(next(filter(None, templates), body.get("instanceTemplate", ""))),
        versions=versions if len(versions) > 1 or any(version.name for version in versions) else [],
        distribution_policy_zones=zones or None,
    )
    # None would mean that the value is not known, and the state would keep its old one.
    for name in (
        "stateful_disks",
        "stateful_internal_ips",
        "stateful_external_ips",
        "named_ports",
        "target_pools",
    ):
        setattr(live, name, getattr(live, name) or [])
    selections = live.instance_flexibility_policy.instance_selections or []
    for disk in (disk for selection in selections for disk in selection.disks):
        disk.boot, disk.auto_delete = bool(disk.boot), bool(disk.auto_delete)
    return live.replace(instance_flexibility_policy=FlexibilityPolicy(instance_selections=selections))


def versions_json(spec: InstanceGroupSpec) -> list[Json]:
    """`instance_template` outranks a sole version's, which `ignore_changes` may have kept apart from it."""
    listed = [to_json(version, spec.location()) for version in spec.versions] or [{}]
    return [
        each if "targetSize" in each else each | {"instanceTemplate": template_of(spec)} for each in listed
    ]


def _version(body: Json) -> Version:
    size = {key: value for key, value in body.get("targetSize", {}).items() if key != "calculated"}
    return from_json(Version, body | {"targetSize": size or None})


def versions_like(live: InstanceGroupSpec, spec: InstanceGroupSpec | None) -> list[Version]:
    """A live group's versions in the program's form: in its order, and with names only where it has them."""
    if spec is None or not spec.versions:
        return live.versions if len(live.versions) > 1 else []
    is_canary = [version.target_size is not None for version in spec.versions]
    named = {canary: version.name for canary, version in zip(is_canary, spec.versions, strict=True)}
    versions = live.versions or [Version(instance_template=live.instance_template or "")]
    found = sorted(versions, key=lambda version: (version.target_size is not None) != is_canary[0])
    return [
        version.replace(
            instance_template=version.instance_template if version.target_size else live.instance_template,
            name=version.name if named.get(version.target_size is not None) else None,
        )
        for version in found
    ]
