"""Calls to the Cloud TPU API, which take and return its JSON. `core.gcp.transport` picks the transport."""

import functools
from dataclasses import dataclass
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.gcp.connection import TIMEOUT, Cloud
from ...core.gcp.operations import Operation
from ...core.gcp.transport import client_message
from ...core.schema.spelling import camel


@functools.cache
def client_module() -> Any:
    # The client parses operations strictly, and knows the type of their metadata only after this import.
    import google.cloud.common  # noqa: F401
    from google.cloud import tpu_v2

    return tpu_v2


def all_of(operations: list[Operation]) -> Operation:
    """Several operations as one. It ends when all have, with the first error among them."""

    def summary() -> Json:
        if not all(operation.done for operation in operations):
            return {"done": False}
        return next((operation.body for operation in operations if operation.error), {"done": True})

    def fetch() -> Json:
        for operation in operations:
            operation.poll()
        return summary()

    return Operation(summary(), fetch)


@dataclass(frozen=True)
class Tpu:
    cloud: Cloud

    def get(self, name: str, version: str = "v2") -> Json | None:
        """A node or a queued resource. Waits in one zone share a list call."""
        parent, collection, _ = name.rsplit("/", 2)
        list_all = functools.partial(self.list_all, parent, collection, version)
        return self.cloud.watch("tpu", f"{version}/{name}", list_all)

    def list_all(self, parent: str, collection: str, version: str = "v2") -> list[Json]:
        return self.cloud.items("tpu", f"{version}/{parent}/{collection}", collection, pageSize=1000)

    def locations(self, project: str) -> list[str]:
        """The full name of every zone that the project may use."""
        found = self.list_all(f"projects/{project}", "locations")
        return [f"projects/{project}/locations/{location['locationId']}" for location in found]

    def create_node(self, name: str, body: Json) -> Operation:
        parent, _, node_id = name.rsplit("/", 2)
        if (node := client_message(client_module().Node, body)) is None:
            return self.operation(self.cloud.json("tpu", "POST", f"v2/{parent}/nodes", body, nodeId=node_id))
        return self.start("create_node", parent=parent, node_id=node_id, node=node)

    def update_node(self, name: str, body: Json, mask: list[str]) -> Operation:
        """`mask` holds snake_case paths. Each replaces its whole map or list."""
        if (node := client_message(client_module().Node, {**body, "name": name})) is None:
            paths = ",".join(map(camel, mask))
            return self.operation(self.cloud.json("tpu", "PATCH", f"v2/{name}", body, updateMask=paths))
        return self.start("update_node", node=node, update_mask={"paths": mask})

    def invoke(self, method: str, **request: Any) -> Any:
        """Calls one method of the client, and returns what it returns."""
        client = self.cloud.connection.client(client_module().TpuClient, "tpu")
        return self.cloud.send(
            f"tpu {method}", lambda: getattr(client, method)(request=request, timeout=TIMEOUT)
        )

    def start(self, method: str, **request: Any) -> Operation:
        """Calls a method of the client that answers with an operation."""
        started = self.invoke(method, **request).operation
        body: Json = {"name": started.name, "done": started.done}
        if started.HasField("error"):
            body["error"] = {"code": started.error.code, "message": started.error.message}
        return self.operation(body)

    def operation(self, body: Json, version: str = "v2") -> Operation:
        return Operation(body, lambda: self.cloud.json("tpu", "GET", f"{version}/{body['name']}"))
