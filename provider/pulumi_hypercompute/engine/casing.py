"""Converts properties between the engine's snake_case and the native plugin's camelCase.

The spec says which keys are field names, so the keys of labels, metadata and other maps never change.
"""

from typing import Any

from ..core.schema.fields import Block, Field, cached, fields_of
from ..core.schema.paths import Segment, format_path, parse_path
from ..core.schema.spec import Spec
from ..core.schema.spelling import camel
from . import SECRET_KEY

_Names = dict[str, tuple[str, Field]]


@cached
def _names(block: type[Block], to_camel: bool) -> _Names:
    """By each field's name in one case, its name in the other. A spec's include its status."""
    fields = fields_of(block) | (fields_of(block.Status) if issubclass(block, Spec) else {})
    if to_camel:
        return {name: (camel(name), field) for name, field in fields.items()}
    return {camel(name): (name, field) for name, field in fields.items()}


def camel_props(block: type[Block], props: dict[str, Any]) -> dict[str, Any]:
    """Keys that name no field are kept as they are. Values may be marked as secret."""
    return _block(block, props, True)


def snake_props(block: type[Block], props: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `camel_props`."""
    return _block(block, props, False)


def _block(block: type[Block], props: dict[str, Any], to_camel: bool) -> dict[str, Any]:
    names, converted = _names(block, to_camel), {}
    for key, value in props.items():
        name, field = names.get(key, (key, None))
        converted[name] = (
            _nested(field.type, field.container, value, to_camel) if field and field.nested else value
        )
    return converted


def _nested(block: type[Block], container: Any, value: Any, to_camel: bool) -> Any:
    if isinstance(value, list):
        return [_nested(block, None, item, to_camel) for item in value]
    if not isinstance(value, dict):
        return value
    if SECRET_KEY in value:
        return value | {"value": _nested(block, container, value.get("value"), to_camel)}
    if container is dict:
        return {key: _nested(block, None, item, to_camel) for key, item in value.items()}
    return _block(block, value, to_camel)


def camel_path(block: type[Block], path: str) -> str:
    """A property path, such as `network_config.network` or `labels["a_b"]`, with its fields in camelCase."""
    converted: list[Segment] = []
    names, is_entry = _names(block, True), False
    for segment in parse_path(path):
        if is_entry or not isinstance(segment, str) or segment not in names:
            is_entry = False
            converted.append(segment)
            continue
        name, field = names[segment]
        names, is_entry = _names(field.type, True) if field.nested else {}, field.container is not None
        converted.append(name)
    return format_path(converted)
