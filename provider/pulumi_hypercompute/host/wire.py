"""Converts between the dynamic host's properties and the engine's plain data."""

from __future__ import annotations

import base64
from typing import Any

import pulumi

from ..core.schema.unknown import UNKNOWN
from ..engine.registration import RECORD_KEY, Registration

_WIRE_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""How Pulumi's protocol spells an unknown value."""
_RENAMED = {"place": "urn_path", "owner": "owner_setting", "withheld": "secret_config_keys"}
"""The program's keys that differ from Registration's attributes. `.get()` stores them, so they stay."""


def token(kind: str) -> str:
    """The `__provider` of a kind: a pickle, written by hand so that it never varies, of `provider(kind)`."""
    return base64.b64encode(f"cpulumi_hypercompute.host.entry\nprovider\n(V{kind}\ntR.".encode()).decode()


def decode(props: dict[str, Any]) -> tuple[dict[str, Any], Registration | None]:
    """The properties, and a registration if they come from the program. Stored ones have a format."""
    plain = {key: _with_unknowns(value, UNKNOWN) for key, value in props.items() if not key.startswith("__")}
    if not (record := props.get(RECORD_KEY)):
        return plain, None
    if "format" in record:
        return plain | {RECORD_KEY: record}, None
    given = {_RENAMED.get(key, key): value for key, value in record.items()}
    return plain, Registration(**{key: given[key] for key in given.keys() & Registration.__annotations__})


def encode(props: dict[str, Any]) -> dict[str, Any]:
    return {key: _with_unknowns(value, _WIRE_UNKNOWN) for key, value in props.items()}


def _with_unknowns(value: Any, unknown: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_unknowns(item, unknown) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_unknowns(item, unknown) for item in value]
    return unknown if value is UNKNOWN or isinstance(value, type(pulumi.UNKNOWN)) else value
