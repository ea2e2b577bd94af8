"""Reads a node's outputs from its JSON."""

from __future__ import annotations

from ...core.gcp.api_errors import Json
from ..shared.blocks import (
    NetworkEndpoint,
)
from ..shared.convert import (
    worker_ips,
)
from .spec import TpuNodeStatus


def node_status(node: Json) -> TpuNodeStatus:
    return TpuNodeStatus(
        state=str(node.get("state", "STATE_UNSPECIFIED")),
        health=node.get("health"),
        health_description=node.get("healthDescription"),
        worker_ips=worker_ips(node),
        network_endpoints=[
            NetworkEndpoint(
                ip_address=endpoint.get("ipAddress"),
                external_ip=endpoint.get("accessConfig", {}).get("externalIp"),
                port=endpoint.get("port"),
            )
            for endpoint in node.get("networkEndpoints", [])
        ],
        symptoms=[
            f"worker {found.get('workerId', '?')}: {found.get('details') or found.get('symptomType')}"
            for found in node.get("symptoms", [])
        ],
        upcoming_maintenance=node.get("upcomingMaintenance", {}).get("windowStartTime"),
        protection_tier=node.get("protectionTier"),
        queued_resource=node.get("queuedResource"),
        multislice_node=node.get("multisliceNode", False),
        api_version=node.get("apiVersion"),
        create_time=node.get("createTime"),
    )
