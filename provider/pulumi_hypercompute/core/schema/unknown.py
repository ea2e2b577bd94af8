"""The sentinel for a value that preview does not know yet."""

from __future__ import annotations

from typing import Any, NoReturn


class NotKnownError(Exception):
    """A check used an unknown value, and is skipped."""


class _Unknown:
    """Raises on any use but `is`, so that a check needs no code of its own for unknowns."""

    def _refuse(self, *_: object) -> NoReturn:
        raise NotKnownError

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __format__ = _refuse
    __iter__ = __len__ = __getitem__ = __contains__ = __index__ = __int__ = __float__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __or__ = __ror__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = __rmod__ = _refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else NotKnownError

    def __deepcopy__(self, _: object) -> _Unknown:
        return self

    def __repr__(self) -> str:
        return "(not known yet)"


UNKNOWN: Any = _Unknown()


def has_unknown(value: object) -> bool:
    """Whether plain data holds an unknown at any depth."""
    if isinstance(value, dict):
        return any(map(has_unknown, value.values()))
    if isinstance(value, list):
        return any(map(has_unknown, value))
    return value is UNKNOWN
