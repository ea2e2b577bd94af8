"""Turns what a program registered into checked inputs. It makes no call."""

from __future__ import annotations

from dataclasses import dataclass

from ..core.gcp.settings import CONNECTION
from ..core.reconcile.state import DesiredState
from ..core.schema.fields import Flag
from ..core.schema.owner_tags import owner_key, stack_key
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..core.schema.spec import Spec
from ..errors import HypercomputeError, RefusedError
from ..host.entry import RECORD_KEY
from .planning import keep_equivalent_inputs
from .runtime import Runtime
from .state import Props, ResourceMeta, from_wire, read_desired, write_inputs


@dataclass(frozen=True)
class Checked:
    inputs: Props
    errors: list[str]
    warnings: list[str]


def registered(props: Props) -> Props:
    """What the program sent beside the arguments."""
    if RECORD_KEY not in props:
        raise HypercomputeError(
            "This Pulumi SDK is too old for pulumi-hypercompute.", "Install pulumi 3.235 or later."
        )
    context: Props = props[RECORD_KEY]
    return context


def meta_for(
    context: Props, runtime: Runtime, owner: str = "", defaulted: frozenset[str] = frozenset()
) -> ResourceMeta:
    return ResourceMeta(
        owner=owner,
        emulated=runtime.emulated,
        defaulted=sorted(defaulted),
        secrets=context.get("secrets", []),
        connection={key: value for key, value in context.get("config", {}).items() if key in CONNECTION},
        secret_config_keys=context.get("withheld", []),
        timeouts=context.get("timeouts", {}),
        replace_on=context.get("replace_on", []),
        retained=context.get("retained", False),
    )


def check(spec_class: type[Spec], olds: Props, news: Props, runtime: Runtime) -> Checked:
    context = registered(news)
    if olds:
        runtime.require_same_cloud(ResourceMeta.of(olds))
    if "format" in context:  # ignore_changes=["*"] has put every stored input in place of the program's.
        runtime.checked.setdefault(ResourceMeta.of(news).owner, "")
        return Checked(news, [], [])
    if run := context.get("run"):
        runtime.parallel, runtime.declared = int(run["parallel"]) or None, int(run["declared"])
    owner = _owner(context, olds, runtime)
    settings = runtime.settings(context.get("config", {}))
    defaults = {key: settings.get(key) for key in ("project", "region", "zone")}
    report = Diagnostics(
        ParseContext(context["name"], owner, **defaults, default_labels=settings.default_labels())
    )
    arguments = {key: value for key, value in from_wire(news).items() if not key.startswith("__")}
    # For an ignored path the engine passes on the stored input, which may be a default of ours.
    for name in set(context.get("ignored", ())) & set(ResourceMeta.of(olds).defaulted):
        arguments.pop(name, None)
    spec = parse(spec_class, arguments, report)
    meta = meta_for(context, runtime, owner, frozenset(report.defaulted))
    runtime.require_identity(meta)
    for path in meta.secrets:
        if path in spec_class.flagged(Flag.IN_ID):
            report.warn(
                path, "it is secret, but becomes part of the id, which Pulumi stores and shows in clear"
            )
    if olds and not report.errors:
        now = DesiredState(spec=spec, owner=owner, defaulted=frozenset(report.defaulted))
        spec = keep_equivalent_inputs(read_desired(spec_class, olds), now)
    errors = list(dict.fromkeys(report.errors))
    return Checked({} if errors else write_inputs(spec, meta), errors, list(dict.fromkeys(report.warnings)))


def _owner(context: Props, olds: Props, runtime: Runtime) -> str:
    organization, project, name = context["stack"]
    stack = stack_key(organization, project, name, context.get("owner") or runtime.default_owner)
    owner = ResourceMeta.of(olds).owner or owner_key(stack, context["place"])
    if (rival := runtime.checked.setdefault(owner, context["place"])) != context["place"]:
        names = " and ".join(f'"{urn_path.partition("::")[2]}"' for urn_path in (rival, context["place"]))
        raise RefusedError(
            f"{names} would own the same cloud object: one of them was renamed from the other's name.",
            "Give the new resource a logical name that this stack has not used.",
        )
    return owner
