"""The resource options that the provider must know of, since Pulumi does not pass them on."""

import re
from typing import Any

import pulumi

from ..core.schema import values
from ._arguments import with_outputs


def for_provider(name: str, opts: pulumi.ResourceOptions) -> dict[str, Any]:
    """The options' part of a Registration."""
    return {
        "timeouts": timeout_seconds(name, opts.custom_timeouts),
        "replace_on": [_dotted(path) for path in opts.replace_on_changes or ()],
        "ignored": [_dotted(path) for path in opts.ignore_changes or ()],
        "retained": opts.retain_on_delete,
    }


def _dotted(path: str) -> str:
    """A Pulumi property path in our form, up to its first index or wildcard."""
    return re.split(r"\[|\*", re.sub(r'\["(.*?)"\]', r".\1", path))[0].strip(".")


def timeout_seconds(name: str, timeouts: pulumi.CustomTimeouts | None) -> dict[str, float]:
    """The limits by verb. The stock host drops Pulumi's own copy."""
    found: dict[str, float] = {}
    for verb in ("create", "update", "delete"):
        if written := with_outputs(getattr(timeouts, verb, None)):
            try:
                found[verb] = values.seconds(written)
            except ValueError:
                raise pulumi.RunError(
                    f'{name}: custom_timeouts.{verb} = "{written}": give a duration such as "90m"'
                ) from None
    return found
