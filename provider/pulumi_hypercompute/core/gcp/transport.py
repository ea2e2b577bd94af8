"""The rule that chooses between Google's client library and plain JSON.

A write goes through the client if the client can send all of it: its message type has every field and enum
value of the body, and the body is not a merge patch that clears a field, since the client drops null and [].
Any other write is plain JSON. So is every read, since a client drops the fields that it lacks, and so is a
write that sends back what was read.
"""

from typing import Any

from google.protobuf import json_format

from .api_errors import ApiError, Cause, Json


def client_message(message_class: Any, body: Json, *, merge_patch: bool = False) -> Any | None:
    """`body` as the client's message, or None if the rule says to send it as plain JSON."""
    if not _has_fields(message_class.pb().DESCRIPTOR, body) or (merge_patch and _clears(body)):
        return None
    try:
        return message_class.wrap(json_format.ParseDict(body, message_class.pb()()))
    except json_format.ParseError as error:  # A value is out of range, which Google would refuse too.
        raise ApiError(Cause.INVALID, str(error)) from error


def _has_fields(message: Any, body: Json) -> bool:
    fields = {field.json_name: field for field in message.fields}
    return all(key in fields and _takes(fields[key], value) for key, value in body.items())


def _takes(field: Any, value: object) -> bool:
    if isinstance(value, list):
        return all(_takes(field, item) for item in value)
    if isinstance(value, dict):
        return field.message_type.GetOptions().map_entry or _has_fields(field.message_type, value)
    return field.enum_type is None or value in field.enum_type.values_by_name


def _clears(value: object) -> bool:
    return any(map(_clears, value.values())) if isinstance(value, dict) else value in (None, [])
