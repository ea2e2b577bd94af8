"""Runs a lookup, either blocking or as an Output: in the program's process, or in an explicit provider's."""

from __future__ import annotations

import asyncio
import functools
from typing import TYPE_CHECKING, Any

import pulumi

from ..core.gcp.call import READ_LIMIT, Call, SystemClock
from ..core.gcp.settings import Settings
from ..core.schema.spelling import camel
from ..errors import HypercomputeError, TimedOutError
from ._arguments import with_outputs
from ._automation import program_environ
from ._context import stack_config
from ._lookup_wire import lookup_token, result_from_wire
from ._provider import default_provider_config, explicit_provider

if TYPE_CHECKING:
    from ..core.gcp.connection import Connection


def invoke(lookup: str, result: Any, opts: pulumi.InvokeOptions | None, /, **arguments: Any) -> Any:
    """Calls the method of `Query` that has this name, and blocks until Google answers."""
    for name, value in arguments.items():
        if isinstance(value, pulumi.Output):
            raise pulumi.RunError(f"{lookup}: {name} is an Output; call {lookup}_output instead.")
    given = with_outputs(arguments, lookup)
    if not _uses_provider(lookup, opts):
        return _warn_if_partial(lookup, run_lookup(lookup, _settings(), **given))
    if not (sent := pulumi.runtime.invoke(lookup_token(lookup), _in_camel_case(given), opts).value):
        raise pulumi.RunError(
            f"{lookup}: a setting of its provider is unknown; call {lookup}_output instead."
        )
    return _warn_if_partial(lookup, result_from_wire(result, sent))


def invoke_output(
    lookup: str, result: Any, opts: pulumi.InvokeOptions | None, /, **arguments: Any
) -> pulumi.Output[Any]:
    """Calls it on another thread, once the arguments are known."""
    settings, remote = _settings(), _uses_provider(lookup, opts)

    async def run(known: dict[str, Any]) -> Any:
        if remote:  # Pulumi answers with nothing while a setting of the provider is unknown.
            sent = await pulumi.runtime.invoke_async(lookup_token(lookup), _in_camel_case(known), opts)
            return _warn_if_partial(lookup, result_from_wire(result, sent)) if sent else pulumi.UNKNOWN
        return _warn_if_partial(lookup, await asyncio.to_thread(run_lookup, lookup, settings, **known))

    after = getattr(opts, "depends_on", None) or []
    ready = pulumi.Output.from_input(after).apply(_ids)
    known = pulumi.Output.all(**with_outputs(arguments, lookup))
    return pulumi.Output.all(known, ready).apply(lambda both: run(both[0]))


def _ids(resources: Any) -> pulumi.Output[Any]:
    """Known once the resources exist."""
    listed = resources if isinstance(resources, list) else [resources]
    return pulumi.Output.from_input([getattr(each, "id", each.urn) for each in listed])


def _uses_provider(lookup: str, opts: pulumi.InvokeOptions | None) -> bool:
    provider = explicit_provider(opts)
    if opts and opts.provider not in (None, provider):
        raise pulumi.RunError(f"{lookup}: its provider is of another package. Pass a hypercompute Provider.")
    return provider is not None


def _in_camel_case(arguments: dict[str, Any]) -> dict[str, Any]:
    return {camel(name): value for name, value in arguments.items()}


def _settings() -> Settings:
    return Settings(stack_config() | default_provider_config(), program_environ())


def run_lookup(lookup: str, settings: Settings, project: Any, zone: Any, **arguments: Any) -> Any:
    # Imported here, so that a program loads Google's libraries only when it looks something up.
    from ..core.gcp.connection import Cloud
    from ._queries import Query

    connection = _connection(frozenset(settings.config.items()), frozenset(settings.environ.items()))
    query = Query(Cloud(connection, Call(SystemClock(), READ_LIMIT)), project, zone)
    try:
        return getattr(query, lookup)(**arguments)
    except TimedOutError as error:
        message = f"{error.message}\nTry again; if it lasts, check the network and Google's status page."
    except HypercomputeError as error:
        message = str(error)
    raise pulumi.RunError(f"{lookup}: {message}")


@functools.lru_cache(maxsize=1)
def _connection(config: frozenset[tuple[str, str]], environ: frozenset[tuple[str, str]]) -> Connection:
    from ..core.gcp.connection import Connection

    return Connection(Settings(dict(config), dict(environ)))


def _warn_if_partial(lookup: str, result: Any) -> Any:
    if zones := getattr(result, "unreachable", None):
        pulumi.log.warn(f"{lookup}: the answer leaves out zones that were unreachable: {', '.join(zones)}")
    return result
