"""Compute Engine's policies, templates, groups and VMs. Everything goes in and out as the API's own JSON.

Changes go through google-cloud-compute, which is slow to import. Reads are plain JSON, so a refresh
never pays that. Operations are polled here too: the client's own polling ignores a custom endpoint.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format

from ...core.gcp.api_errors import ApiError, Json
from ...core.gcp.connection import TIMEOUT, Cloud
from ...core.gcp.operations import Operation
from ...core.gcp.reading import unless_denied, unless_missing
from ...core.gcp.sharing import SharedList
from ...core.schema.references import last, relative
from ...core.schema.spelling import snake
from .client import client_class, message_class

_ROOT = "compute/v1"
# By collection: the message, and how requests name one such resource.
_TYPES = {
    "resourcePolicies": ("ResourcePolicy", "resource_policy"),
    "instanceTemplates": ("InstanceTemplate", "instance_template"),
    "instanceGroupManagers": ("InstanceGroupManager", "instance_group_manager"),
    "resizeRequests": ("InstanceGroupManagerResizeRequest", "resize_request"),
}


def scope_of(name: str) -> str:
    """The project and the zone, region or "global" at the start of a full name."""
    parts = name.split("/")
    return "/".join(parts[: 3 if parts[2] == "global" else 4])


@dataclass(frozen=True)
class Compute:
    """Objects are named in full, from "projects/" on."""

    cloud: Cloud

    def get(self, name: str) -> Json | None:
        return unless_missing(lambda: self.cloud.json("compute", "GET", f"{_ROOT}/{name}"))

    def watch(self, name: str) -> Json | None:
        """As `get`, but waits in one zone or region share a list call."""
        collection, _, short = name.rpartition("/")
        shared = self.cloud.connection.shared(("compute", collection), SharedList)

        def list_all() -> dict[str, Json]:
            return {item["name"]: item for item in self.list_all(collection)}

        return shared.read(self.cloud.call, short, list_all) or self.get(name)

    def list_all(self, collection: str, **query: Any) -> list[Json]:
        pages = self.cloud.pages("compute", f"{_ROOT}/{collection}", **query)
        return [item for page in pages for item in page.get("items", [])]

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
        """A group's VMs, those that are yet to exist too, in the order of their names."""
        found: list[Json] = []
        path, token = f"{_ROOT}/{group}/listManagedInstances", None
        while True:
            page = self.cloud.json("compute", "POST", path, pageToken=token)
            found += page.get("managedInstances", [])
            if not (token := page.get("nextPageToken")):
                return sorted(found, key=lambda vm: _natural(last(vm.get("instance") or vm["name"])))

    def instances(self, names: list[str]) -> dict[str, Json]:
        """Those of the named VMs that exist: one list a zone, or a get each where listing is not allowed."""
        found: dict[str, Json | None] = {}
        for zone in sorted({scope_of(name) for name in names}):
            here = [name for name in names if scope_of(name) == zone]
            stems = {last(name).rpartition("-")[0] for name in here}
            start = stems.pop() if len(stems) == 1 else ""
            try:
                listed = self.list_all(f"{zone}/instances", filter=f'name eq "{start}.*"')
                found |= {f"{zone}/instances/{vm['name']}": vm for vm in listed}
            except ApiError:
                found |= {name: self.get(name) for name in here}
        return {name: vm for name in names if (vm := found.get(name))}

    def is_being_deleted(self, name: str, uid: str) -> bool:
        """Most Compute resources show no state, so only their operations tell."""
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
        if not _clears(body):
            return self._start("patch", name, body)
        # The client drops null and [], and so can clear nothing.
        answer = self.cloud.json("compute", "PATCH", f"{_ROOT}/{name}", body, requestId=str(uuid.uuid4()))
        return self._operation(name, answer)

    def resize(self, group: str, size: int) -> Operation:
        return self._start("resize", group, size=size)

    def cancel(self, request: str) -> Operation:
        return self._start("cancel", request)

    def delete(self, name: str) -> Operation:
        return self._start("delete", name)

    def _start(self, verb: str, name: str, body: Json | None = None, **request: Any) -> Operation:
        _, project, scope, *rest = name.split("/")
        # One id for all retries of this attempt, so that a lost reply does not repeat the change.
        request |= {"project": project, "request_id": str(uuid.uuid4())}
        if scope != "global":
            request[scope.removesuffix("s")] = rest.pop(0)
        request |= {
            _TYPES[collection][1]: short for collection, short in zip(rest[::2], rest[1::2], strict=True)
        }
        message, parameter = _TYPES[rest[-2]]
        if verb == "insert":
            del request[parameter]
        if body is not None:
            kind = message_class(message)
            request[f"{snake(message)}_resource"] = kind.wrap(json_format.ParseDict(body, kind.pb()()))
        regional = "Region" if scope == "regions" else ""
        service = "ResourcePolicies" if message == "ResourcePolicy" else f"{regional}{message}s"
        client = self.cloud.connection.client(client_class(service), "compute")
        method = getattr(client, f"{verb}_unary")
        answer = self.cloud.send(f"compute {verb}", lambda: method(request=request, timeout=TIMEOUT))
        return self._operation(name, json_format.MessageToDict(type(answer).pb(answer)))

    def _operation(self, name: str, body: Json) -> Operation:
        path = relative(body.get("selfLink") or f"{scope_of(name)}/operations/{body['name']}")
        return Operation(body, lambda: self.cloud.json("compute", "GET", f"{_ROOT}/{path}"))


def _clears(value: object) -> bool:
    return any(map(_clears, value.values())) if isinstance(value, dict) else value is None or value == []


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts "w-2" before "w-10"."""
    stem, _, ending = name.rpartition("-")
    return [(0, stem), (len(ending), ending)]
