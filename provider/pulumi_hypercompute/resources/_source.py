"""Finds a group's template or a resize request's group, whose id a preview may not know yet."""

from typing import Any

import pulumi

_KINDS = {"instance_template": "InstanceTemplate", "instance_group_manager": "InstanceGroup"}


async def source_of(props: dict[str, Any]) -> str:
    """The source's "kind::name", if the argument comes from just one resource of that kind. Else ""."""
    for argument, kind in _KINDS.items():
        if isinstance(value := props.get(argument), pulumi.Output):
            ours = [each for each in await value.resources() if getattr(type(each), "_kind", None) == kind]
            if len(ours) == 1 and (urn := await ours[0].urn.future()):
                return f"{kind}::{urn.split('::', 3)[3]}"
    return ""
