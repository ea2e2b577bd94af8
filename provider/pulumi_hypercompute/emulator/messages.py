"""Parses request bodies and serializes responses, as Google's JSON front end does.

`fields.json` lists each message's fields and types; a leading `*` marks a field that only the server sets.
"""

import copy
import functools
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import resources
from typing import Any

from .errors import ApiError, Json

_RANGES = {"int32": (-(2**31), 2**31), "int64": (-(2**63), 2**63), "uint64": (0, 2**64)}
_DURATION = re.compile(r"([0-9]{1,10})(\.[0-9]{1,9})?s")
_TIMESTAMP = re.compile(r"2[0-9]{3}-[0-9-]{5}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2})")
_NEWEST = ("tpu/v2", "tpu/v2alpha1", "cluster/v1beta")


@functools.cache
def _tables() -> Json:
    tables: Json = json.loads(resources.files(__package__).joinpath("fields.json").read_text())
    return tables


@functools.cache
def _fields(api_version: str, message: str) -> dict[str, tuple[Any, bool]]:
    """Field -> (its type, whether only the server sets it)."""
    declared = _tables()[api_version].get(message, {})
    return {name.lstrip("*"): (kind, name.startswith("*")) for name, kind in declared.items()}


def camel(name: str) -> str:
    return re.sub(r"_([a-z0-9])", lambda found: found[1].upper(), name) if "_" in name else name


@dataclass(frozen=True)
class Reader:
    """Validates a body's types and normalizes it: camelCase, enum names, 64-bit numbers as strings."""

    api_version: str
    patching: bool = False
    """Keep the nulls and empty lists with which a merge patch clears a field."""
    unknown_fields: Collection[str] = ()

    @property
    def compute(self) -> bool:
        return self.api_version.startswith("compute")

    def message(self, name: str, value: Any, path: str) -> Json:
        if not isinstance(value, dict):
            raise self._type_error(path, "an object", value)
        fields, result = _fields(self.api_version, name), {}
        for written, item in value.items():
            key = camel(written)
            if key not in fields:
                if written in self.unknown_fields:
                    result[written] = item
                elif not self.compute:
                    why = f"Unknown name \"{written}\" at '{path}': Cannot find field."
                    raise ApiError(400, f"Invalid JSON payload received. {why}")
                continue
            kind, server_only = fields[key]
            read = None if item is None else self._value(kind, item, f"{path}.{key}")
            if not server_only and (self.patching or not self._unset(kind, read)):
                result[key] = read
        return result

    def _unset(self, kind: Any, value: Any) -> bool:
        if value is None or (isinstance(kind, dict) and not value):
            return True
        if self.compute:
            return bool(value == "")
        # Protocol buffers cannot tell a zero from a field that was left out.
        return (not value and not isinstance(value, dict)) or (kind == "int64" and value == "0")

    def _value(self, kind: Any, value: Any, path: str) -> Any:
        if isinstance(kind, str):
            return self.message(kind, value, path) if kind[0].isupper() else self._scalar(kind, value, path)
        if "enum" in kind:
            return self._enum(kind["enum"], value, path)
        if "list" in kind:
            if not isinstance(value, list):
                raise self._type_error(path, "a list", value)
            items = [(index, item) for index, item in enumerate(value) if item is not None]
            whole = replace(self, patching=False)  # A patch replaces a list, so nulls inside it mean nothing.
            return [whole._value(kind["list"], item, f"{path}[{index}]") for index, item in items]
        if not isinstance(value, dict):
            raise self._type_error(path, "an object", value)
        return {
            key: None if item is None and self.patching else self._value(kind["map"], item, f"{path}[{key}]")
            for key, item in value.items()
        }

    def _enum(self, numbers: dict[str, int | None], value: Any, path: str) -> str | None:
        if value == "" and self.compute:
            return None
        for name, number in numbers.items():
            if value == name or (type(value) is int and value == number):
                return None if name.endswith("UNSPECIFIED") else name
        raise self._type_error(path, f"one of {', '.join(numbers)}", value)

    def _scalar(self, kind: str, value: Any, path: str) -> Any:
        if kind in _RANGES:
            text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
            low, high = _RANGES[kind]
            if re.fullmatch(r"-?[0-9]{1,20}", text) and low <= int(text) < high:
                return int(text) if kind == "int32" else str(int(text))
        elif kind == "google-duration":
            if isinstance(value, str) and (found := _DURATION.fullmatch(value)):
                return f"{int(found[1])}{(found[2] or '').rstrip('0').rstrip('.')}s"
        elif kind == "google-datetime":
            if isinstance(value, str) and (instant := _in_utc(value)):
                return instant
        elif kind == "any" or type(value) in {"string": (str,), "boolean": (bool,)}.get(kind, (int, float)):
            return value
        raise self._type_error(path, f"of type {kind.removeprefix('google-')}", value)

    def _type_error(self, path: str, wanted: str, value: Any) -> ApiError:
        shown = json.dumps(value)[:80]
        if self.compute:
            return ApiError(400, f"Invalid value for field '{path}': {shown}. Must be {wanted}.")
        return ApiError(400, f"Invalid value at '{path}' (must be {wanted}), {shown}")


def _in_utc(timestamp: str) -> str | None:
    try:
        instant = datetime.fromisoformat(timestamp) if _TIMESTAMP.fullmatch(timestamp) else None
    except ValueError:
        return None
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z") if instant else None


def write(api_version: str, kind: Any, value: Any, *, numbers: bool = False) -> Any:
    """Serializes a stored value for one API version. Fields that no version knows pass through."""
    if isinstance(kind, str):
        if not isinstance(value, dict) or not kind[0].isupper():
            return value
        fields, result = _fields(api_version, kind), {}
        for key, item in value.items():
            if key in fields:
                if (written := write(api_version, fields[key][0], item, numbers=numbers)) is not None:
                    result[key] = written
            elif not any(key in _fields(other, kind) for other in _NEWEST):
                result[key] = item
        return result
    if "list" in kind:
        return [write(api_version, kind["list"], item, numbers=numbers) for item in value]
    if "map" in kind:
        return {key: write(api_version, kind["map"], item, numbers=numbers) for key, item in value.items()}
    if value == "V2" and value not in kind["enum"]:
        return None  # v2alpha1 has no name for the version that followed it.
    return (numbers and kind["enum"].get(value)) or value


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396, with an empty list clearing its field, since no answer holds one."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None or value == []:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def dig(value: Any, path: str, default: Any = None) -> Any:
    """Returns the value at a dotted path."""
    for key in path.split("."):
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def copy_masked(target: Json, source: Json, path: str) -> None:
    """A path in the mask replaces its field whole, and clears it when the body lacks it."""
    *parents, last = path.split(".")
    for parent in parents:
        target = target.setdefault(parent, {})
    if (value := dig(source, path)) is None:
        target.pop(last, None)
    else:
        target[last] = value


def guest_entries(values: dict[str, str], path: str) -> list[Json]:
    """Returns the guest attributes under a path, which is empty, `namespace/` or `namespace/key`."""
    namespace, _, key = path.partition("/")
    entries = [(*name.split("/", 1), value) for name, value in sorted(values.items())]
    found = [entry for entry in entries if namespace in ("", entry[0]) and key in ("", entry[1])]
    return [dict(zip(("namespace", "key", "value"), entry, strict=True)) for entry in found]
