"""Finds out whether an argument is missing because the resource that it comes from has failed."""

from typing import Any

import pulumi

from ..engine import RECORD_KEY
from . import _sdk


async def lacks_input(value: Any) -> bool:
    """Outside a preview Pulumi drops an unknown value, and the provider would see an argument removed."""
    if pulumi.runtime.is_dry_run():
        return False
    if isinstance(value, pulumi.Output):
        if not await value.is_known() or any([await _has_failed(each) for each in await value.resources()]):
            return True
        return await lacks_input(await value.future())
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any([await lacks_input(item) for item in items])


async def _has_failed(resource: pulumi.Resource) -> bool:
    """Older SDKs give a failed resource its inputs as outputs, and None for the rest, all as known."""
    try:
        record = await _sdk.output(resource, RECORD_KEY).future()
    except AttributeError:  # It is another provider's.
        return False
    return isinstance(record, dict) and "applied" not in record
