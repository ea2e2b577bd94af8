"""The stack's `hypercompute:` settings, as one typed value. They are never stored."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..catalog.capacity import KINDS
from ..core.gcp.settings import CONNECTION, DEFAULTS
from ..core.schema import values
from ..core.schema.parsing import format_value
from ..core.schema.spelling import snake
from ..errors import RefusedError

NAMESPACE = "hypercompute:"


@dataclass(frozen=True)
class StackSettings:
    """None means that a key is not set."""

    max_chips: int | None = None
    max_usd_per_hour: float | None = None
    max_chips_released: int | None = None
    allowed_capacities: tuple[str, ...] | None = None
    prices: str | None = None
    """The path of the user's own price file, as written."""
    preflight: bool | None = None
    host: str = "dynamic"
    owner: str = ""

    @property
    def has_limits(self) -> bool:
        limits = self.max_chips, self.max_usd_per_hour, self.max_chips_released, self.allowed_capacities
        return any(limit is not None for limit in limits)


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise ValueError("give a whole number of chips, such as 256")
    return int(text)


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)", text):
        raise ValueError("give dollars an hour, with no comma, such as 1250.50")
    return float(text.removeprefix("$"))


def _capacities(text: str) -> tuple[str, ...]:
    """A list as `pulumi config set --path` or YAML gives it, or words with commas between them."""
    words = re.findall(r"""[^\s,\[\]"']+""", text)
    if not words and text != "[]":
        raise ValueError('give kinds of capacity, such as "spot,reserved"')
    return tuple(dict.fromkeys(map(values.choice(*KINDS), words)))


_READERS: dict[str, Callable[[str], Any]] = {
    "maxChips": _count,
    "maxUsdPerHour": _dollars,
    "maxChipsReleased": _count,
    "allowedCapacities": _capacities,
    "prices": values.matching(r"[^\0]+", "give the path of a CSV file"),
    "preflight": values.boolean,
    "host": values.choice("dynamic", "native"),
    "owner": str,
}
KEYS = tuple(_READERS)
_KNOWN = (*KEYS, *DEFAULTS, *CONNECTION)
"""The native plugin also takes pulumi-gcp's settings in this namespace."""


def own_config(config: Mapping[str, Any]) -> dict[str, str]:
    """The `hypercompute:` part of a stack's configuration, without that prefix.

    Only the values of `KEYS` are kept, since any other might be a credential.
    """
    own = {key.removeprefix(NAMESPACE): value for key, value in config.items() if key.startswith(NAMESPACE)}
    return {
        key: "" if key not in KEYS else value if isinstance(value, str) else json.dumps(value)
        for key, value in own.items()
    }


def read_settings(written: Mapping[str, str]) -> StackSettings:
    """Reads what `own_config` returns. Raises one error that names every value that cannot be read."""
    read, problems = {}, {}
    for key in filter(written.__contains__, KEYS):
        try:
            read[snake(key)] = _READERS[key](written[key].strip())
        except ValueError as error:
            problems[key] = f"{NAMESPACE}{key} = {format_value(written[key])}: {error}"
    if problems:
        key = NAMESPACE + next(iter(problems))
        hint = f"Correct it with `pulumi config set {key} VALUE`, or remove it with `pulumi config rm {key}`."
        raise RefusedError("\n".join(problems.values()), hint)
    return StackSettings(**read)


def unknown_key_warnings(written: Mapping[str, str]) -> Iterator[str]:
    for key in sorted(written.keys() - _KNOWN):
        advice = values.did_you_mean(key, _KNOWN) or f"the settings are {', '.join(KEYS)}."
        yield f"{NAMESPACE}{key} is not a setting, and has no effect; {advice}"
