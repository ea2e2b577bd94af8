"""Validates a program's arguments and turns them into stored inputs. It makes no API call."""

from __future__ import annotations

from ..core.gcp.settings import CONNECTION
from ..core.reconcile.state import DesiredState
from ..core.schema.fields import Flag
from ..core.schema.owner_tags import owner_key, stack_key
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..errors import RefusedError
from .planning import keep_equivalent_inputs
from .registration import Registration
from .request import RequestContext
from .runtime import Runtime
from .state import Props, ResourceMeta, read_desired, write_inputs


def meta_for(
    registration: Registration, runtime: Runtime, owner: str = "", defaulted: frozenset[str] = frozenset()
) -> ResourceMeta:
    return ResourceMeta(
        owner=owner,
        emulated=runtime.emulated,
        defaulted=sorted(defaulted),
        secrets=registration.secrets,
        connection={key: value for key, value in registration.config.items() if key in CONNECTION},
        secret_config_keys=registration.secret_config_keys,
        timeouts=registration.timeouts,
        replace_on=registration.replace_on,
        retained=registration.retained,
    )


def check(request: RequestContext) -> tuple[Props, list[str]]:
    """The inputs to store, and the validation errors."""
    registration, runtime, old = request.registration, request.runtime, ResourceMeta.of(request.olds)
    if registration is None:  # ignore_changes=["*"] has put the stored inputs in place of the program's.
        runtime.checked.setdefault(request.meta.owner, "")
        return request.sealed(request.news), []
    runtime.run |= registration.run
    owner = _owner(registration, old, runtime)
    settings = runtime.settings(registration.config)
    defaults = {key: settings.get(key) for key in ("project", "region", "zone")}
    context = ParseContext(registration.name, owner, **defaults, default_labels=settings.default_labels())
    report = Diagnostics(context)
    # For an ignored path Pulumi passes on the stored input, which may be a default of ours.
    ours = set(registration.ignored) & set(old.defaulted)
    spec = parse(request.spec, {key: value for key, value in request.news.items() if key not in ours}, report)
    meta = meta_for(registration, runtime, owner, frozenset(report.defaulted))
    runtime.require_identity(meta)
    for path in meta.secrets:
        if path in request.spec.flagged(Flag.IN_ID):
            report.warn(
                path,
                "the value is secret, but becomes part of the id, which Pulumi stores and shows in clear",
            )
    for warning in report.warnings:
        request.warn_once(warning)
    if report.errors:
        return {}, [request.redacted(error) for error in dict.fromkeys(report.errors)]
    if request.olds:
        now = DesiredState(spec=spec, owner=owner, defaulted=frozenset(report.defaulted))
        spec = keep_equivalent_inputs(read_desired(request.spec, request.olds), now)
    return request.sealed(write_inputs(spec, meta)), []


def _owner(registration: Registration, old: ResourceMeta, runtime: Runtime) -> str:
    stack = stack_key(*registration.stack, registration.owner_setting or runtime.default_owner)
    owner = old.owner or owner_key(stack, registration.urn_path)
    if (rival := runtime.checked.setdefault(owner, registration.urn_path)) != registration.urn_path:
        names = " and ".join(f'"{path.partition("::")[2]}"' for path in (rival, registration.urn_path))
        raise RefusedError(
            f"{names} would own the same cloud object: one of them was renamed from the other's name.",
            "Give the new resource a logical name that this stack has not used.",
        )
    return owner
