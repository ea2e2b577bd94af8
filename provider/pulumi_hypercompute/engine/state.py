"""The stored form of a resource: its arguments and status at the top level, the rest in one hidden key."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

from pulumi.output import Unknown
from pulumi.runtime.rpc import UNKNOWN as WIRE_UNKNOWN

from ..core.reconcile.state import Intent, Record
from ..core.schema.fields import dump, load
from ..core.schema.merging import concealed
from ..core.schema.spec import Spec
from ..core.schema.unknown import UNKNOWN
from ..errors import RefusedError
from ..host.entry import RECORD_KEY

FORMAT = 1
Props = dict[str, Any]


@dataclass(frozen=True)
class Header:
    """What `check` settles about a resource beside its arguments."""

    owner: str = ""
    emulated: bool = False
    defaulted: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """The paths of the secret arguments."""
    concealed: list[str] = field(default_factory=list)
    """Paths that were secret before an unfinished update, and whose old values may still be live."""
    connection: dict[str, str] = field(default_factory=dict)
    """The `gcp:` settings that say how to connect, since older CLIs do not pass them to providers."""
    withheld: list[str] = field(default_factory=list)
    """The names of those settings whose values must not be stored."""
    timeouts: dict[str, float] = field(default_factory=dict)
    replace_on: list[str] = field(default_factory=list)
    """The option `replace_on_changes`, which the engine cannot apply here. "" is any path."""
    retained: bool = False
    """The option `retain_on_delete`."""

    @classmethod
    def of(cls, props: Props) -> Header:
        stored = props.get(RECORD_KEY, {})
        if (version := stored.get("format", FORMAT)) != FORMAT:
            raise RefusedError(
                f"Its state has format {version:g}, from a newer release of pulumi-hypercompute; "
                f"this one reads format {FORMAT}. Nothing was changed.",
                "Upgrade pulumi-hypercompute.",
            )
        return cls(**{item.name: stored[item.name] for item in fields(cls) if item.name in stored})

    def stored(self, **more: Any) -> Props:
        return {RECORD_KEY: {"format": FORMAT} | {k: v for k, v in (vars(self) | more).items() if v}}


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


def write_inputs(spec: Spec, header: Header) -> Props:
    props: Props = to_wire(dump(concealed(spec, header.concealed)))
    return props | header.stored()


def read_intent(spec: type[Spec], inputs: Props) -> Intent:
    header = Header.of(inputs)
    return Intent(
        spec=load(spec, from_wire(inputs)), owner=header.owner, defaulted=frozenset(header.defaulted)
    )


def write_outputs(record: Record, header: Header) -> Props:
    more = {name: getattr(record, name) for name in ("uid", "nonce", "dead", "unfinished")}
    return (
        dump(concealed(record.spec, header.concealed), defaults=True)
        | dump(record.status, defaults=True)
        | header.stored(applied=True, held=sorted(record.held), **more)
    )


def read_record(spec: type[Spec], resource_id: str, outputs: Props) -> Record:
    stored = outputs.get(RECORD_KEY, {})
    return Record(
        **vars(read_intent(spec, outputs)),
        id=resource_id,
        status=load(spec.Status, outputs),
        uid=stored.get("uid"),
        nonce=stored.get("nonce", ""),
        held=frozenset(stored.get("held", ())),
        dead=stored.get("dead"),
        unfinished=stored.get("unfinished"),
    )
