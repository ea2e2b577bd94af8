"""The type tokens under which each host serves a kind."""

import re

from ..registry import KINDS

DYNAMIC, NATIVE = "pulumi-python:dynamic/hypercompute:", "hypercompute:index:"
"""What comes before the kind in a type token."""
_TOKEN = re.compile(rf"(?<![^$])(?:{DYNAMIC}|{NATIVE})({'|'.join(KINDS)})(?![^$])")


def kind_of(type_token: str) -> str | None:
    """None for a component, and for another provider's resource."""
    return found[1] if (found := _TOKEN.fullmatch(type_token)) else None


def types_on(host: str, types: str) -> str:
    """A type token, or a URN's chain of them, with every kind of ours under the prefix `host`."""
    return _TOKEN.sub(rf"{host}\1", types)


def urn_on(host: str, urn: str) -> str:
    parts = urn.split("::", 3)
    return "::".join(types_on(host, part) if index == 2 else part for index, part in enumerate(parts))
