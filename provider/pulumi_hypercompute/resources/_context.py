"""Gathers what the provider gets as a Registration: a resource's URN path, config, options and secrets."""

import asyncio
import contextlib
import contextvars
from collections.abc import Mapping
from typing import Any

import pulumi

from ..core.gcp.settings import CONNECTION, DEFAULTS, is_credential
from ..engine.stack_settings import KEYS, NAMESPACE, own_config
from ..engine.tokens import DYNAMIC, types_on
from . import _sdk
from ._missing import lacks_input
from ._options import for_provider
from ._provider import explicit_provider
from ._source import source_of

_RUN = {"declared": 0, "parallel": 0}
"""One dict for all resources: it is read when they are sent, by when the program has declared the rest."""
_SHARED: contextvars.ContextVar[dict[str, Any] | None] = contextvars.ContextVar("shared", default=None)


def stack_config() -> dict[str, str]:
    """The `gcp:` settings that this library reads, credentials included."""
    found = {key: pulumi.runtime.get_config(f"gcp:{key}") for key in DEFAULTS | CONNECTION}
    return {key: value for key, value in found.items() if value}


def own_settings() -> dict[str, str]:
    """The `hypercompute:` settings. The known ones are read by name, so no limit rests on a private name."""
    keys = {*_sdk.config_keys(), *(NAMESPACE + key for key in KEYS)}
    found = {key: pulumi.runtime.get_config(key) for key in sorted(keys) if key.startswith(NAMESPACE)}
    return own_config({key: value for key, value in found.items() if value is not None})


def _shared_context() -> dict[str, Any]:
    """The part that all resources have in common. It is kept until the program next yields to the loop."""
    if kept := _SHARED.get():
        return kept
    config = stack_config()
    secret = [key for key in config if pulumi.runtime.is_config_secret(f"gcp:{key}")]
    secret_config_keys = [
        key
        for key, value in config.items()
        if key in CONNECTION and (key in secret or is_credential(key, value))
    ]
    _RUN["parallel"] = _sdk.parallel()
    _RUN["deploying"] = int(not pulumi.runtime.is_dry_run())
    shared = {
        "stack": [pulumi.get_organization(), pulumi.get_project(), pulumi.get_stack()],
        "owner": pulumi.runtime.get_config("hypercompute:owner"),
        "config": {key: value for key, value in config.items() if key not in secret_config_keys},
        "withheld": secret_config_keys,
        "secret_settings": secret,
        "settings": own_settings(),
        "run": _RUN,
    }
    with contextlib.suppress(RuntimeError):  # Under mocks no loop may be running.
        asyncio.get_running_loop().call_soon(shared.clear)
        _SHARED.set(shared)
    return shared


def context(type_token: str, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> Any:
    _RUN["declared"] += 1
    known: dict[str, Any] = (
        _shared_context() | {"name": name, "place": f"{type_token}::{name}"} | for_provider(name, opts)
    )
    if explicit_provider(opts):  # As in pulumi-gcp, it takes nothing from the stack's `gcp:` keys.
        known |= {"config": {}, "withheld": [], "secret_settings": []}
    if opts.id is not None:  # What is only read is never checked, so its context is stored as it is.
        config = {key: value for key, value in known["config"].items() if key not in known["secret_settings"]}
        known = {key: known[key] for key in ("name", "withheld", "timeouts")} | {"config": config}
    known = {key: value for key, value in known.items() if value}
    if opts.id is not None or (opts.parent is None and not _holds_output(props)):
        return known

    # A bare task, not an Output, so that the resource gains no dependency on its parent's other children.
    async def completed() -> dict[str, Any]:
        parent = await opts.parent.urn.future() if opts.parent else None
        if parent and (parent_type := parent.split("::")[2]) != "pulumi:pulumi:Stack":
            known["place"] = f"{types_on(DYNAMIC, parent_type)}${known['place']}"
        if await lacks_input(props):
            known["lacks_input"] = True
        if source := await source_of(props):
            known["source"] = source
        return known | {"secrets": sorted(await _secret_paths(props, ""))}

    return asyncio.ensure_future(completed())


def _holds_output(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, pulumi.Output) or any(map(_holds_output, items))


async def _secret_paths(value: Any, where: str) -> list[str]:
    """Where the secrets are. As in Pulumi, one inside a list makes the whole list secret."""
    if isinstance(value, pulumi.Output):
        return [where] if await value.is_secret() else await _secret_paths(await value.future(), where)
    if isinstance(value, Mapping):
        inner = [(item, f"{where}.{key}" if where else key) for key, item in value.items()]
        return [path for item, at in inner for path in await _secret_paths(item, at)]
    if isinstance(value, list | tuple):
        return [where] if any([await _secret_paths(item, where) for item in value]) else []
    return []
