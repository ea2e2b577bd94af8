"""Look-ups in the Cloud TPU API. They run in the program's own process, during preview too.

`project` and `zone` default to the stack's. A list covers every zone with `zone="-"`, or when the stack
has no zone. The plain forms block until Google answers. The `_output` forms take Outputs, run beside the
rest of the program, and are skipped in a preview while an argument is unknown.
"""

from __future__ import annotations

import asyncio
import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pulumi

from ..core.gcp.call import READ_LIMIT, Call, SystemClock
from ..core.gcp.settings import Settings
from ..errors import HypercomputeError, TimedOutError
from ._context import stack_config
from .lookup_results import (
    AcceleratorTypeInfo,
    AcceleratorTypeList,
    NodeInfo,
    NodeList,
    RuntimeVersionInfo,
    RuntimeVersionList,
)

if TYPE_CHECKING:
    from ..core.gcp.connection import Connection

__all__ = [
    "get_accelerator_type",
    "get_accelerator_type_output",
    "get_guest_attributes",
    "get_guest_attributes_output",
    "get_node",
    "get_node_output",
    "get_runtime_version",
    "get_runtime_version_output",
    "list_accelerator_types",
    "list_accelerator_types_output",
    "list_nodes",
    "list_nodes_output",
    "list_runtime_versions",
    "list_runtime_versions_output",
]


def get_node(name: str, *, zone: str | None = None, project: str | None = None) -> NodeInfo:
    """A node, by its name or id."""
    found: NodeInfo = _now("get_node", name=name, zone=zone, project=project)
    return found


def get_node_output(
    name: pulumi.Input[str],
    *,
    zone: pulumi.Input[str] | None = None,
    project: pulumi.Input[str] | None = None,
) -> pulumi.Output[NodeInfo]:
    """`get_node`, for Outputs."""
    return _later("get_node", name=name, zone=zone, project=project)


def list_nodes(*, zone: str | None = None, project: str | None = None) -> NodeList:
    """The nodes of a zone, or of all zones, whoever made them."""
    found: NodeList = _now("list_nodes", zone=zone, project=project)
    return found


def list_nodes_output(
    *, zone: pulumi.Input[str] | None = None, project: pulumi.Input[str] | None = None
) -> pulumi.Output[NodeList]:
    """`list_nodes`, for Outputs."""
    return _later("list_nodes", zone=zone, project=project)


def get_accelerator_type(
    accelerator_type: str, *, zone: str | None = None, project: str | None = None
) -> AcceleratorTypeInfo:
    """A type such as "v5e-8", with its topologies. It fails if the zone does not offer it."""
    found: AcceleratorTypeInfo = _now(
        "get_accelerator_type", accelerator_type=accelerator_type, zone=zone, project=project
    )
    return found


def get_accelerator_type_output(
    accelerator_type: pulumi.Input[str],
    *,
    zone: pulumi.Input[str] | None = None,
    project: pulumi.Input[str] | None = None,
) -> pulumi.Output[AcceleratorTypeInfo]:
    """`get_accelerator_type`, for Outputs."""
    return _later("get_accelerator_type", accelerator_type=accelerator_type, zone=zone, project=project)


def list_accelerator_types(*, zone: str | None = None, project: str | None = None) -> AcceleratorTypeList:
    """The types that a zone, or each zone, offers. That says nothing about free capacity."""
    found: AcceleratorTypeList = _now("list_accelerator_types", zone=zone, project=project)
    return found


def list_accelerator_types_output(
    *, zone: pulumi.Input[str] | None = None, project: pulumi.Input[str] | None = None
) -> pulumi.Output[AcceleratorTypeList]:
    """`list_accelerator_types`, for Outputs."""
    return _later("list_accelerator_types", zone=zone, project=project)


def get_runtime_version(
    version: str, *, zone: str | None = None, project: str | None = None
) -> RuntimeVersionInfo:
    """A runtime version. It fails if the zone does not list it."""
    found: RuntimeVersionInfo = _now("get_runtime_version", version=version, zone=zone, project=project)
    return found


def get_runtime_version_output(
    version: pulumi.Input[str],
    *,
    zone: pulumi.Input[str] | None = None,
    project: pulumi.Input[str] | None = None,
) -> pulumi.Output[RuntimeVersionInfo]:
    """`get_runtime_version`, for Outputs."""
    return _later("get_runtime_version", version=version, zone=zone, project=project)


def list_runtime_versions(*, zone: str | None = None, project: str | None = None) -> RuntimeVersionList:
    """The runtime versions that a zone, or each zone, lists. Google accepts some that it does not list."""
    found: RuntimeVersionList = _now("list_runtime_versions", zone=zone, project=project)
    return found


def list_runtime_versions_output(
    *, zone: pulumi.Input[str] | None = None, project: pulumi.Input[str] | None = None
) -> pulumi.Output[RuntimeVersionList]:
    """`list_runtime_versions`, for Outputs."""
    return _later("list_runtime_versions", zone=zone, project=project)


def get_guest_attributes(
    name: str,
    *,
    query_path: str | None = None,
    worker_ids: Sequence[int] | None = None,
    zone: str | None = None,
    project: str | None = None,
) -> list[dict[str, str]]:
    """What a node's workers have published: a map by "namespace/key" for each worker, in order.

    `query_path` narrows it to "namespace/" or "namespace/key", and `worker_ids` to those workers.
    """
    found: list[dict[str, str]] = _now(
        "get_guest_attributes",
        name=name,
        query_path=query_path,
        worker_ids=worker_ids,
        zone=zone,
        project=project,
    )
    return found


def get_guest_attributes_output(
    name: pulumi.Input[str],
    *,
    query_path: pulumi.Input[str] | None = None,
    worker_ids: pulumi.Input[Sequence[pulumi.Input[int]]] | None = None,
    zone: pulumi.Input[str] | None = None,
    project: pulumi.Input[str] | None = None,
) -> pulumi.Output[list[dict[str, str]]]:
    """`get_guest_attributes`, for Outputs."""
    return _later(
        "get_guest_attributes",
        name=name,
        query_path=query_path,
        worker_ids=worker_ids,
        zone=zone,
        project=project,
    )


@functools.lru_cache(maxsize=1)
def _connection(config: frozenset[tuple[str, str]], environ: frozenset[tuple[str, str]]) -> Connection:
    from ..core.gcp.connection import Connection

    return Connection(Settings(dict(config), dict(environ)))


def _ask(lookup: str, config: dict[str, str], arguments: dict[str, Any]) -> Any:
    # Late, so that a program pays for Google's libraries only when it looks something up.
    from ..core.gcp.connection import Cloud
    from ._queries import Query

    connection = _connection(frozenset(config.items()), frozenset(os.environ.items()))
    query = Query(
        Cloud(connection, Call(SystemClock(), READ_LIMIT)), arguments.pop("project"), arguments.pop("zone")
    )
    try:
        return getattr(query, lookup)(**arguments)
    except TimedOutError as error:
        words = f"{error.message}\nTry again; if it lasts, check the network and Google's status page."
    except HypercomputeError as error:
        words = str(error)
    raise pulumi.RunError(f"{lookup}: {words}")


def _reported(lookup: str, result: Any) -> Any:
    if zones := getattr(result, "unreachable", None):
        pulumi.log.warn(f"{lookup}: the answer leaves out zones that were unreachable: {', '.join(zones)}")
    return result


def _now(lookup: str, **arguments: Any) -> Any:
    for name, value in arguments.items():
        if isinstance(value, pulumi.Output):
            raise pulumi.RunError(f"{lookup}: {name} is an Output; call {lookup}_output instead.")
    return _reported(lookup, _ask(lookup, stack_config(), arguments))


def _later(lookup: str, **arguments: Any) -> pulumi.Output[Any]:
    config = stack_config()

    async def ask(known: dict[str, Any]) -> Any:
        return _reported(lookup, await asyncio.to_thread(_ask, lookup, config, dict(known)))

    return pulumi.Output.all(**arguments).apply(ask)
