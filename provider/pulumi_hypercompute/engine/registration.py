"""What a program says about a resource beside its arguments. Each host fills it from what it is told."""

from __future__ import annotations

from dataclasses import dataclass, field

RECORD_KEY = "__hc"
"""The property that holds all but arguments and status. Pulumi's diffs omit keys that start with "__"."""


@dataclass(frozen=True)
class Registration:
    name: str
    urn_path: str = ""
    """The URN's type and name, spelt with the dynamic type tokens, since the owner is a hash of it."""
    stack: tuple[str, str, str] = ("", "", "")
    """The organization, project and stack."""
    owner_setting: str = ""
    config: dict[str, str] = field(default_factory=dict)
    """The `gcp:` settings that may be stored, without that prefix."""
    secret_config_keys: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    timeouts: dict[str, float] = field(default_factory=dict)
    replace_on: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    retained: bool = False
    run: dict[str, float] = field(default_factory=dict)
    """Pulumi's `--parallel` as "parallel", and the number of resources as "declared", where known."""
