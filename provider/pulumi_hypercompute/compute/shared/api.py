"""Calls to the Compute Engine API, which take and return its JSON. `core.gcp.transport` picks the transport.

Operations are polled here, because the client's own polling ignores a custom endpoint.
"""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from google.protobuf import json_format

from ...core.gcp.api_errors import ApiError, Json
from ...core.gcp.connection import TIMEOUT, Cloud
from ...core.gcp.operations import Operation
from ...core.gcp.reading import unless_denied
from ...core.gcp.transport import client_message
from ...core.schema.references import last, relative
from ...core.schema.spelling import snake
from .operations import ComputeOperation

_ROOT = "compute/v1"


def scope_of(name: str) -> str:
    """The project and the zone, region or "global" at the start of a full name."""
    parts = name.split("/")
    return "/".join(parts[: 3 if parts[2] == "global" else 4])


@dataclass(frozen=True)
class Compute:
    """Resources are named in full, from "projects/" on."""

    cloud: Cloud

    def get(self, name: str) -> Json | None:
        return self.cloud.get("compute", f"{_ROOT}/{name}")

    def watch(self, name: str) -> Json | None:
        """Like `get`, but waits in one zone or region share a list call."""
        return self.cloud.watch("compute", f"{_ROOT}/{name}", lambda: self.list_all(name.rpartition("/")[0]))

    def list_all(self, collection: str, **query: Any) -> list[Json]:
        return self.cloud.items("compute", f"{_ROOT}/{collection}", "items", **query)

    def everywhere(self, project: str, collection: str) -> Iterator[tuple[str, Json]]:
        """Every object of a collection in a project, with its full name."""
        path = f"{_ROOT}/projects/{project}/aggregated/{collection}"
        unreachable: set[str] = set()
        for page in self.cloud.pages("compute", path):
            unreachable.update(page.get("unreachables", []))
            for scope, found in page.get("items", {}).items():
                for item in found.get(collection, []):
                    yield f"projects/{project}/{scope}/{collection}/{item['name']}", item
        if unreachable:
            self.cloud.call.warn(f"Google could not list {collection} in {', '.join(sorted(unreachable))}.")

    def managed_instances(self, group: str) -> list[Json]:
        """A group's VMs, including those that do not exist yet, sorted by name."""
        path = f"{_ROOT}/{group}/listManagedInstances"
        found = self.cloud.items("compute", path, "managedInstances", method="POST")
        return sorted(found, key=lambda vm: _natural(last(vm.get("instance") or vm["name"])))

    def instances(self, names: list[str]) -> dict[str, Json]:
        """The named VMs that exist. It lists each zone once, and gets each VM if the list fails."""
        found: dict[str, Json | None] = {}
        for zone in sorted({scope_of(name) for name in names}):
            here = [name for name in names if scope_of(name) == zone]
            stems = {last(name).rpartition("-")[0] for name in here}
            start = stems.pop() if len(stems) == 1 else ""
            try:
                list_all = partial(self.list_all, f"{zone}/instances", filter=f'name eq "{start}.*"')
                listed = self.cloud.without_retries(list_all)
                found |= {f"{zone}/instances/{vm['name']}": vm for vm in listed}
            except ApiError:
                found |= {name: self.get(name) for name in here}
        return {name: vm for name in names if (vm := found.get(name))}

    def is_being_deleted(self, name: str, uid: str) -> bool:
        """Whether a delete operation is running on it. Most Compute resources have no state field."""
        collection = f"{scope_of(name)}/operations"
        operations = unless_denied(lambda: self.list_all(collection, filter=f"targetId = {uid}")) or []
        return any(
            found.get("status") != "DONE" and found.get("operationType", "").rpartition(".")[2] == "delete"
            for found in operations
        )

    def insert(self, name: str, body: Json) -> Operation:
        return self._start("insert", name, {**body, "name": last(name)})

    def patch(self, name: str, body: Json) -> Operation:
        """`body` is a JSON merge patch."""
        return self._start("patch", name, body)

    def resize(self, group: str, size: int) -> Operation:
        return self._start("resize", group, size=size)

    def set_named_ports(self, group: str, ports: list[Json]) -> Operation:
        """The ports belong to the plain instance group of the same name."""
        field = f"{'region_' * ('/regions/' in group)}instance_groups_set_named_ports_request_resource"
        plain = group.replace("/instanceGroupManagers/", "/instanceGroups/")
        request: dict[str, Any] = {field: {"named_ports": ports}}
        return self._start("set_named_ports", plain, **request)

    def post(self, name: str, verb: str, body: Json | None = None) -> Operation:
        """Starts an operation by a method such as "recreateInstances". Its retries share one request id."""
        path, request_id = f"{_ROOT}/{name}/{verb}", str(uuid.uuid4())
        return self._operation(name, self.cloud.json("compute", "POST", path, body, requestId=request_id))

    def cancel(self, request: str) -> Operation:
        return self._start("cancel", request)

    def delete(self, name: str) -> Operation:
        return self._start("delete", name)

    def _start(self, verb: str, name: str, body: Json | None = None, **request: Any) -> Operation:
        """Starts an operation. The client's names for a resource follow from the collections in `name`."""
        from google.cloud import compute_v1  # It takes over a second, which a refresh should not pay.

        _, project, scope, *rest = name.split("/")
        # One id for all retries of this attempt, so that a lost reply does not repeat the change.
        request_id = str(uuid.uuid4())
        request |= {"project": project, "request_id": request_id}
        if scope != "global":
            request[_singular(scope)] = rest.pop(0)
        *parents, collection = (plural[0].upper() + plural[1:] for plural in rest[::2])
        kinds = [_singular(plural) for plural in (*parents, collection)]
        request |= zip(map(snake, kinds), rest[1::2], strict=True)
        message, service = "".join(kinds), "".join([*kinds[:-1], collection, "Client"])
        if verb == "insert":
            del request[snake(kinds[-1])]
        if body is not None:
            resource = client_message(getattr(compute_v1, message), body, merge_patch=verb == "patch")
            if resource is None:
                method, path = ("POST", name.rpartition("/")[0]) if verb == "insert" else ("PATCH", name)
                answer = self.cloud.json("compute", method, f"{_ROOT}/{path}", body, requestId=request_id)
                return self._operation(name, answer)
            request[f"{snake(message)}_resource"] = resource
        # A collection that is only ever regional has no "Region" in the name of its client.
        if scope == "regions" and hasattr(compute_v1, f"Region{service}"):
            service = f"Region{service}"
        client = self.cloud.connection.client(getattr(compute_v1, service), "compute")
        unary = getattr(client, f"{verb}_unary")
        started = self.cloud.send(f"compute {verb}", lambda: unary(request=request, timeout=TIMEOUT))
        return self._operation(name, json_format.MessageToDict(type(started).pb(started)))

    def _operation(self, name: str, body: Json) -> Operation:
        path = relative(body.get("selfLink") or f"{scope_of(name)}/operations/{body['name']}")
        return ComputeOperation(body, lambda: self.cloud.json("compute", "GET", f"{_ROOT}/{path}"))


def _singular(plural: str) -> str:
    return re.sub("ies$", "y", plural).removesuffix("s")


def _natural(name: str) -> tuple[str, int, str]:
    """Sorts "w-2" before "w-10"."""
    stem, _, ending = name.rpartition("-")
    return stem, len(ending), ending
