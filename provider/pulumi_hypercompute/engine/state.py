"""The stored form of a resource: its arguments and status at the top level, the rest in one hidden key."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..core.reconcile.state import DesiredState, StoredState
from ..core.schema.fields import dump, load
from ..core.schema.spec import Spec
from ..errors import RefusedError
from ..registry import spec_of
from . import RECORD_KEY
from .casing import camel_props, snake_props

FORMAT = 1
"""In snake_case. The engine works in it, and the dynamic host stores it."""
NATIVE_FORMAT = 2
"""The same with field names in camelCase, which the native plugin stores. The record is not respelt."""
Props = dict[str, Any]

_META_KEYS = {
    "owner": "owner",
    "holder": "holder",
    "stack": "home",
    "emulated": "emulated",
    "defaulted": "defaulted",
    "secrets": "secrets",
    "formerly_secret": "concealed",
    "connection": "connection",
    "secret_config_keys": "withheld",
    "timeouts": "timeouts",
    "replace_on": "replace_on",
    "retained": "retained",
    "create_first": "create_first",
    "lacks_input": "lacks_input",
    "imported": "imported",
    "provider": "provider",
}
"""The key under which each attribute of ResourceMeta is stored. A key never changes."""


@dataclass(frozen=True)
class ResourceMeta:
    """What `check` settles about a resource beside its arguments."""

    owner: str = ""
    """Its first owner, from which its generated name comes. It never changes."""
    holder: str = ""
    """The owner in its tag, if that is another since a stack rename or a move."""
    stack: str = ""
    """The organization, project and stack that last checked it. Release 0.1 did not record them."""
    emulated: bool = False
    defaulted: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """The paths of the secret arguments."""
    formerly_secret: list[str] = field(default_factory=list)
    """Paths that were secret before an unfinished update, and whose old values may still be live."""
    connection: dict[str, str] = field(default_factory=dict)
    """The `gcp:` settings that say how to connect, since older CLIs do not pass them to providers."""
    secret_config_keys: list[str] = field(default_factory=list)
    """The names of those settings whose values must not be stored."""
    timeouts: dict[str, float] = field(default_factory=dict)
    replace_on: list[str] = field(default_factory=list)
    """The option `replace_on_changes`, which Pulumi cannot apply here. "" is any path."""
    retained: bool = False
    """The option `retain_on_delete`."""
    create_first: bool = False
    """The option `delete_before_replace=False`."""
    lacks_input: bool = False
    """An argument comes from a resource that has failed in this run, so Pulumi will skip this one."""
    imported: bool = False
    """It was imported, and has had no update since."""
    provider: str = ""
    """The URN path of its explicit provider."""

    @classmethod
    def of(cls, props: Props) -> ResourceMeta:
        hidden = props.get(RECORD_KEY, {})
        return cls(**{name: hidden[key] for name, key in _META_KEYS.items() if key in hidden})

    def stored(self, **more: Any) -> Props:
        keyed = {key: getattr(self, name) for name, key in _META_KEYS.items()} | more
        return {RECORD_KEY: {"format": FORMAT} | {key: value for key, value in keyed.items() if value}}


@dataclass(frozen=True)
class Registration:
    """What a program says about a resource beside its arguments. Each host fills it from what it is told."""

    name: str
    urn_path: str
    """The URN's type and name, spelt with the dynamic type tokens, since the owner is a hash of it."""
    stack: tuple[str, str, str]
    """The organization, project and stack."""
    owner_setting: str
    config: dict[str, str]
    """The `gcp:` settings that may be stored, without that prefix."""
    options: ResourceMeta
    """The secrets and resource options. The engine works out the other attributes."""
    ignored: list[str]
    run: dict[str, float]
    """Where known: "parallel" is `--parallel`, "declared" counts resources, and "deploying" is 1 in `up`.
    With "guessed", that may be a preview after all."""
    secret_settings: list[str] = field(default_factory=list)
    """The `gcp:` keys that were saved with `--secret`."""
    settings: dict[str, str] = field(default_factory=dict)
    """The `hypercompute:` configuration, as `stack_settings.own_config` returns it."""
    source: str = ""
    """The "kind::name" of a group's template or a resize request's group, if the program shows it."""


def format_of(props: Props) -> int | None:
    """None if the properties are not stored ones."""
    version = props.get(RECORD_KEY, {}).get("format")
    return None if version is None else int(version)


def migrate(kind: str, props: Props) -> Props:
    """Brings what either host stored to the engine's format, and refuses a newer one."""
    version = format_of(props) or FORMAT
    if version > NATIVE_FORMAT:
        raise RefusedError(
            f"The stored state has format {version}, from a newer release of pulumi-hypercompute; "
            f"this one reads formats up to {NATIVE_FORMAT}. Nothing was changed.",
            "Upgrade pulumi-hypercompute.",
        )
    return props if version == FORMAT else _with_format(snake_props(spec_of(kind), props), FORMAT)


def in_native_format(kind: str, props: Props) -> Props:
    """The inverse of `migrate`."""
    return _with_format(camel_props(spec_of(kind), props), NATIVE_FORMAT)


def _with_format(props: Props, version: int) -> Props:
    return props | {RECORD_KEY: props[RECORD_KEY] | {"format": version}}


def write_inputs(spec: Spec, meta: ResourceMeta) -> Props:
    return dump(spec) | meta.stored()


def read_desired(spec: type[Spec], inputs: Props) -> DesiredState[Any]:
    meta = ResourceMeta.of(inputs)
    return DesiredState(
        spec=load(spec, inputs), owner=meta.holder or meta.owner, defaulted=frozenset(meta.defaulted)
    )


def write_outputs(stored: StoredState[Any, Any], meta: ResourceMeta) -> Props:
    more: Props = {
        "uid": stored.uid,
        "nonce": stored.claim_id,
        "dead": stored.dead,
        "unfinished": stored.unfinished,
    }
    more |= {"deleting": stored.deleting, "holder": "" if stored.owner == meta.owner else stored.owner}
    return (
        dump(stored.spec, defaults=True)
        | dump(stored.status, defaults=True)
        | meta.stored(applied=True, held=sorted(stored.managed_fields), **more)
    )


def read_stored(spec: type[Spec], resource_id: str, outputs: Props) -> StoredState[Any, Any]:
    hidden = outputs.get(RECORD_KEY, {})
    return StoredState(
        **vars(read_desired(spec, outputs)),
        id=resource_id,
        status=load(spec.Status, outputs),
        uid=hidden.get("uid"),
        claim_id=hidden.get("nonce", ""),
        managed_fields=frozenset(hidden.get("held", ())),
        dead=hidden.get("dead"),
        unfinished=hidden.get("unfinished"),
        deleting=hidden.get("deleting", False),
    )
