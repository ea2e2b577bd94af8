"""Reads a YAML or JSON file into a model. Each validation error names its line and key."""

import difflib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from .errors import EmulatorError

Model = TypeVar("Model", bound=BaseModel)
KeyPath = tuple[str | int, ...]
_MAX_VALUES = 100_000
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_YAML_ALTERS = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def read_model(model: type[Model], path: str | os.PathLike[str]) -> Model:
    lines: dict[KeyPath, int] = {}
    try:
        root = yaml.compose(_as_yaml(Path(path).read_bytes()), yaml.SafeLoader)
        data = _plain(root, (), lines) if root else None
        return model.model_validate({} if data is None else data)
    except OSError as error:
        raise EmulatorError(f"Cannot read the scenario {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise EmulatorError(f"{path}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, UnicodeError):
        raise EmulatorError(f"{path} is not YAML or JSON text. Save it as UTF-8.") from None
    except RecursionError:
        raise EmulatorError(f"{path} is nested too deeply, or refers to itself.") from None
    except ValidationError as error:
        found = (f"line {_line(lines, each['loc'])}: {explain(model, each)}" for each in error.errors())
        raise EmulatorError("\n".join(f"{path}, {each}" for each in found)) from None


def _as_yaml(raw: bytes) -> str:
    """The file's text, on the same lines. JSON allows tabs, and characters in strings, that YAML does not."""
    text = raw.decode(json.detect_encoding(raw))
    if not text.lstrip().startswith("{"):
        return text
    return _JSON_STRING.sub(lambda found: _YAML_ALTERS.sub(_escaped, found[0]), text.replace("\t", " "))


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _text(node: yaml.Node) -> str:
    """A scalar's text. JSON escapes an emoji as two surrogates, which YAML leaves apart."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        problem = "The text holds half of an escaped character. Write the character itself"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def _plain(node: yaml.Node, place: KeyPath, lines: dict[KeyPath, int]) -> Any:
    """Scalars stay text for the model to read: YAML's own guesses would take 010 for 8."""
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > _MAX_VALUES:
        raise yaml.MarkedYAMLError(problem="The file holds too many values", problem_mark=node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, index), lines) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else _text(node)
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    seen: set[str] = set()
    for key, value in node.value:
        if key.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
            merged |= _plain(value, place, lines)
            continue
        name = _text(key).strip()
        if name.lower() in seen:
            problem = f"The key {name!r} is given twice. Keep one"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        seen.add(name.lower())
        lines[(*place, name)] = key.start_mark.line + 1
        own[name] = _plain(value, (*place, name), lines)
    # An empty section means the default. Only `times` gives null a meaning of its own.
    empty: object = {} if place == ("zones",) else None
    entries = {name: empty if value is None else value for name, value in (merged | own).items()}
    return {name: value for name, value in entries.items() if value is not None or name == "times"}


def _line(lines: dict[KeyPath, int], place: KeyPath) -> int:
    while place and place not in lines:
        place = place[:-1]
    return lines.get(place, 1)


def _keys(annotation: Any) -> set[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return set(fields).union(*(_keys(field.annotation) for field in fields.values()))
    return set().union(*map(_keys, get_args(annotation)))


def explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    """Turns one of pydantic's validation errors into a sentence."""
    key = ".".join(str(part) for part in error["loc"] if part != "[key]") or "The file"
    if error["type"] == "extra_forbidden":
        word = str(error["loc"][-1])
        close = difflib.get_close_matches(word.lower(), _keys(model) - {word}, n=1)
        return f"{key} is not a setting here." + (f" Did you mean {close[0]}?" if close else "")
    if error["type"] == "missing":
        return f"{key} is missing."
    why = error["msg"].removeprefix("Value error, ")
    if error["type"] in ("model_type", "dict_type"):
        why = "Write keys with values"
    return f"{key} is {error['input']!r:.80}. {why.rstrip('.')}."
