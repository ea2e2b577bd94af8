"""Makes a resource's Outputs when they are first used, in the types that its class declares.

The SDK makes an Output, with its futures and task, for every property at once. At forty properties that
would be most of the cost of a preview. Deferring it leans on two of the SDK's inner functions; if they are
not as expected, or with HYPERCOMPUTE_STOCK_HOST set, the SDK makes them all, which is only slower.
"""

from __future__ import annotations

import functools
import os
import types
import typing
from collections.abc import Callable
from typing import Any

import pulumi
from pulumi.runtime import resource as sdk_resource
from pulumi.runtime import rpc

from ..core.gcp.settings import STOCK_HOST_VARIABLE, is_on
from ..engine.registration import RECORD_KEY

_ANSWERS = "_hypercompute_answers"
_transfer_properties: Any = getattr(rpc, "transfer_properties", None)


class _Answers(dict[str, Any]):
    """Stands in for the SDK's table of resolvers, and keeps what each would have been told.

    Its one real entry is for a property that no resource has. The SDK resolves that last, with the
    verdict for absent properties or with the registration's exception.
    """

    def __init__(self) -> None:
        super().__init__({"": self._finish})
        self._static_arg_of: dict[str, tuple[Any, ...]] = {}
        self._waiting: list[tuple[str, Callable[..., None]]] = []

    def get(self, key: str, _: Any = None) -> Callable[..., None]:
        return lambda *outcome: self._static_arg_of.__setitem__(key, outcome)

    def _finish(self, *outcome: Any) -> None:
        self._static_arg_of[""] = outcome
        while self._waiting:
            self.deliver(*self._waiting.pop())

    def deliver(self, name: str, resolve: Callable[..., None]) -> None:
        if "" in self._static_arg_of:
            resolve(*self._static_arg_of.get(name, self._static_arg_of[""]))
        else:
            self._waiting.append((name, resolve))


@functools.cache
def _can_defer() -> bool:
    def transfer(resource: Any, *rest: Any, **more: Any) -> Any:
        return vars(resource).get(_ANSWERS) or _transfer_properties(resource, *rest, **more)

    heard: list[Any] = []
    try:
        answers = _Answers()
        for name in ("there", "absent"):
            answers.deliver(name, lambda value, *_: heard.append(value))
        rpc.resolve_properties(answers, {"there": 1}, {}, True)
        hooked = {"rpc", "transfer_properties"} <= set(sdk_resource.register_resource.__code__.co_names)
    except Exception:
        return False
    if hooked and heard == [None, 1]:
        rpc.transfer_properties = transfer  # type: ignore[assignment]
    return rpc.transfer_properties is transfer


def prepare(
    resource: pulumi.Resource, hints: dict[str, Any], register: Callable[[dict[str, None]], None]
) -> None:
    """Calls `register` with the placeholders, if any, that must be added to the resource's properties."""
    if not is_on(os.environ, STOCK_HOST_VARIABLE) and _can_defer():
        vars(resource)[_ANSWERS] = _Answers()
        register({})
        return
    register(dict.fromkeys(hints))
    for name, hint in hints.items():
        vars(resource)[name] = _typed(resource, name, hint)


class Deferred:
    """A class attribute that puts the real Output in its place on first use."""

    def __init__(self, name: str, hint: Any) -> None:
        self.name, self.hint = name, hint

    def __get__(self, resource: Any, owner: type | None = None) -> Any:
        if resource is None:
            return self
        if _ANSWERS not in vars(resource):
            raise AttributeError(self.name)
        vars(resource)[self.name] = _typed(resource, self.name, self.hint)
        return vars(resource)[self.name]


def _raw(resource: Any, name: str) -> pulumi.Output[Any]:
    if name not in vars(resource):
        vars(resource)[_ANSWERS].deliver(name, _transfer_properties(resource, {name: None}, True)[name])
    found: pulumi.Output[Any] = vars(resource)[name]
    return found


def _typed(resource: Any, name: str, hint: Any) -> pulumi.Output[Any]:
    (inner,) = typing.get_args(hint)
    if not (pulumi.runtime.is_dry_run() and _holds_block(inner)):
        return _raw(resource, name).apply(lambda value: _converted(value, inner, None))

    # The preview of a create or update echoes the inputs. What a block lacks there is unknown, not None.
    def convert(both: list[Any]) -> Any:
        return _converted(both[0], inner, None if "applied" in both[1] else pulumi.UNKNOWN)

    return pulumi.Output.all(_raw(resource, name), _raw(resource, RECORD_KEY)).apply(convert)


def _holds_block(hint: Any) -> bool:
    inner = typing.get_args(hint)
    return any(map(_holds_block, inner)) if inner else issubclass(hint, dict)


def _converted(value: Any, hint: Any, absent: Any) -> Any:
    """`value` with whole numbers as int and blocks as their result classes."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return _converted(value, arguments[0], absent)
    if isinstance(value, list) and origin is list:
        return [_converted(item, arguments[0], absent) for item in value]
    if isinstance(value, dict) and origin is dict:
        return {key: _converted(item, arguments[1], absent) for key, item in value.items()}
    if isinstance(value, dict) and isinstance(hint, type) and issubclass(hint, dict):
        inner = typing.get_type_hints(hint)
        return hint(**{name: _converted(value.get(name, absent), inner[name], absent) for name in inner})
    return int(value) if hint is int and isinstance(value, float) else value
