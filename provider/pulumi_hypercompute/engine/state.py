"""The stored form of a resource: its arguments and status at the top level, the rest in one hidden key."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pulumi.output import Unknown
from pulumi.runtime.rpc import UNKNOWN as WIRE_UNKNOWN

from ..core.reconcile.state import DesiredState, StoredState
from ..core.schema.fields import dump, load
from ..core.schema.merging import without_secrets
from ..core.schema.spec import Spec
from ..core.schema.unknown import UNKNOWN
from ..errors import RefusedError
from ..host.entry import RECORD_KEY

FORMAT = 1
Props = dict[str, Any]

_META_KEYS = {
    "owner": "owner",
    "emulated": "emulated",
    "defaulted": "defaulted",
    "secrets": "secrets",
    "formerly_secret": "concealed",
    "connection": "connection",
    "secret_config_keys": "withheld",
    "timeouts": "timeouts",
    "replace_on": "replace_on",
    "retained": "retained",
}
"""The key under which each attribute of ResourceMeta is stored. A key never changes."""


@dataclass(frozen=True)
class ResourceMeta:
    """What `check` settles about a resource beside its arguments."""

    owner: str = ""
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
    """The option `replace_on_changes`, which the engine cannot apply here. "" is any path."""
    retained: bool = False
    """The option `retain_on_delete`."""

    @classmethod
    def of(cls, props: Props) -> ResourceMeta:
        hidden = props.get(RECORD_KEY, {})
        if (version := hidden.get("format", FORMAT)) != FORMAT:
            raise RefusedError(
                f"Its state has format {version:g}, from a newer release of pulumi-hypercompute; "
                f"this one reads format {FORMAT}. Nothing was changed.",
                "Upgrade pulumi-hypercompute.",
            )
        return cls(**{name: hidden[key] for name, key in _META_KEYS.items() if key in hidden})

    def stored(self, **more: Any) -> Props:
        keyed = {key: getattr(self, name) for name, key in _META_KEYS.items()} | more
        return {RECORD_KEY: {"format": FORMAT} | {key: value for key, value in keyed.items() if value}}


def from_wire(value: Any) -> Any:
    """Properties with Pulumi's unknowns turned into ours."""
    if isinstance(value, dict):
        return {key: from_wire(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_wire(item) for item in value]
    return UNKNOWN if isinstance(value, Unknown) else value


def to_wire(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: to_wire(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_wire(item) for item in value]
    return WIRE_UNKNOWN if value is UNKNOWN else value


def write_inputs(spec: Spec, meta: ResourceMeta) -> Props:
    props: Props = to_wire(dump(without_secrets(spec, meta.formerly_secret)))
    return props | meta.stored()


def read_desired(spec: type[Spec], inputs: Props) -> DesiredState:
    meta = ResourceMeta.of(inputs)
    return DesiredState(
        spec=load(spec, from_wire(inputs)), owner=meta.owner, defaulted=frozenset(meta.defaulted)
    )


def write_outputs(stored: StoredState, meta: ResourceMeta) -> Props:
    more = {"uid": stored.uid, "nonce": stored.claim_id, "dead": stored.dead, "unfinished": stored.unfinished}
    return (
        dump(without_secrets(stored.spec, meta.formerly_secret), defaults=True)
        | dump(stored.status, defaults=True)
        | meta.stored(applied=True, held=sorted(stored.managed_fields), **more)
    )


def read_stored(spec: type[Spec], resource_id: str, outputs: Props) -> StoredState:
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
    )
