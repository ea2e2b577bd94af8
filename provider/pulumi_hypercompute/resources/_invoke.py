"""Runs a lookup in the program's process, either blocking or as an Output."""

from __future__ import annotations

import asyncio
import functools
from typing import TYPE_CHECKING, Any

import pulumi

from ..core.gcp.call import READ_LIMIT, Call, SystemClock
from ..core.gcp.settings import Settings
from ..errors import HypercomputeError, TimedOutError
from ._arguments import with_outputs
from ._automation import program_environ
from ._context import stack_config

if TYPE_CHECKING:
    from ..core.gcp.connection import Connection


def invoke(lookup: str, **arguments: Any) -> Any:
    """Calls the method of `Query` that has this name, and blocks until Google answers."""
    for name, value in arguments.items():
        if isinstance(value, pulumi.Output):
            raise pulumi.RunError(f"{lookup}: {name} is an Output; call {lookup}_output instead.")
    return _warn_if_partial(lookup, _run(lookup, _settings(), **with_outputs(arguments, lookup)))


def invoke_output(lookup: str, **arguments: Any) -> pulumi.Output[Any]:
    """Calls it on another thread, once the arguments are known."""
    settings = _settings()

    async def run(known: dict[str, Any]) -> Any:
        return _warn_if_partial(lookup, await asyncio.to_thread(_run, lookup, settings, **known))

    return pulumi.Output.all(**with_outputs(arguments, lookup)).apply(run)


def _settings() -> Settings:
    return Settings(stack_config(), program_environ())


def _run(lookup: str, settings: Settings, project: Any, zone: Any, **arguments: Any) -> Any:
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
