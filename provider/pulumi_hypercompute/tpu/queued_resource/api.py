"""The Cloud TPU API's queued requests: their calls, and conversion to and from specs."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import Any

from ...core.gcp.api_errors import Json
from ...core.gcp.operations import Operation
from ...core.gcp.reading import dig, unless_denied
from ...core.schema import values
from ...core.schema.owner_tags import OWNER_LABEL, OwnerTag
from ...core.schema.references import last
from ..shared.api import Tpu, as_message, client_module
from ..shared.convert import node_body, state_of
from . import deadlines
from .spec import RESERVATION, TpuQueuedResourceSpec

ALPHA = "v2alpha1"
_ALPHA_LABEL = f"{values.TAG_PREFIX}api"
_FEW_NODES = 4


@dataclass(frozen=True)
class TpuQueue:
    tpu: Tpu

    def get(self, name: str, *, flex_start: bool = False) -> Json | None:
        """A request. v2 shows flex-start as on-demand, so one that may be flex-start is read in v2alpha1."""
        request = self.tpu.get(name, ALPHA if flex_start else "v2")
        if request is None or flex_start or "spot" in request or "reservationName" in request:
            return request
        labels = node_copy(request).get("labels", {})
        if OWNER_LABEL in labels and _ALPHA_LABEL not in labels:
            return request
        return unless_denied(lambda: self.tpu.get(name, ALPHA)) or request

    def nodes(self, name: str, request: Json) -> list[Json]:
        """The nodes that an ACTIVE request has, in slice order."""
        if state_of(request) != "ACTIVE":
            return []
        parent, names = name.rsplit("/", 2)[0], node_names(request)
        in_zone = unless_denied(lambda: self.tpu.list_all(parent, "nodes")) if len(names) > _FEW_NODES else []
        listed = {last(node["name"]): node for node in in_zone or []}
        found = (listed.get(short) or self.tpu.get(f"{parent}/nodes/{short}") for short in names)
        return [node for node in found if node and last(node.get("queuedResource", name)) == last(name)]

    def create(self, name: str, body: Json) -> Operation:
        parent, _, short = name.rsplit("/", 2)
        request_id = str(uuid.uuid4())
        if (message := as_message(client_module().QueuedResource, body)) is not None:
            return self.tpu.start(
                "create_queued_resource",
                parent=parent,
                queued_resource_id=short,
                queued_resource=message,
                request_id=request_id,
            )
        version = ALPHA if "provisioningModel" in body else "v2"
        path = f"{version}/{parent}/queuedResources"
        started = self.tpu.cloud.json("tpu", "POST", path, body, queuedResourceId=short, requestId=request_id)
        return self.tpu.operation(started, version)

    def delete(self, name: str) -> Operation:
        """Deletes the nodes too."""
        return self.tpu.start("delete_queued_resource", name=name, force=True, request_id=str(uuid.uuid4()))


def request_body(spec: TpuQueuedResourceSpec, owner_tag: OwnerTag, now: float) -> Json:
    """The QueuedResource that a placed spec asks for."""
    flex_start = spec.capacity == "flex-start"
    # The tier goes on the request, not on its node.
    node = node_body(spec.replace(capacity=None), owner_tag)
    wanted: Json = {"parent": spec.resource_id().rsplit("/", 2)[0], "node": node}
    if spec.node_count == 1:
        wanted["nodeId"] = spec.node_id or spec.name
    else:
        several = {"nodeCount": spec.node_count, "nodeIdPrefix": spec.node_id_prefix or spec.name}
        wanted["multiNodeParams" if flex_start else "multisliceParams"] = several
    body: Json = {"tpu": {"nodeSpec": [wanted]}}
    if policy := _queueing_policy(spec, now):
        body["queueingPolicy"] = policy
    if spec.capacity == "spot":
        body["spot"] = {}
    elif spec.capacity == "reserved":
        named = spec.reservation and RESERVATION.expand(spec.reservation, spec.location())
        body["reservationName"] = named or f"{wanted['parent']}/reservations/-"
    elif flex_start:
        body["provisioningModel"] = "FLEX_START"
        if len(node["labels"]) < 64:
            node["labels"][_ALPHA_LABEL] = ALPHA
        if spec.max_run_duration:
            body["runDuration"] = {"maxRunDuration": f"{values.seconds(spec.max_run_duration)}s"}
    return body


def _queueing_policy(spec: TpuQueuedResourceSpec, now: float) -> Json:
    """A policy holds one field, so two limits become an interval of times."""
    if spec.valid_after and spec.valid_until:
        start, end = (deadlines.resolved(moment, now) for moment in (spec.valid_after, spec.valid_until))
        return {"validInterval": {"startTime": deadlines.rfc3339(start), "endTime": deadlines.rfc3339(end)}}
    if not (moment := spec.valid_after or spec.valid_until):
        return {}
    word = "validAfter" if spec.valid_after else "validUntil"
    kind, seconds = deadlines.meaning(moment)
    return {f"{word}Time": deadlines.rfc3339(seconds)} if kind == "at" else {f"{word}Duration": f"{seconds}s"}


def failure_of(request: Json) -> Json:
    """The error of a FAILED request. It is empty for any other."""
    return dig(request, "state", "failedData", "error") or {}


def _node_specs(request: Json) -> list[Json]:
    specs: list[Json] = request.get("tpu", {}).get("nodeSpec") or [{}]
    return specs


def _several(node_spec: Json) -> Json:
    several: Json = node_spec.get("multisliceParams") or node_spec.get("multiNodeParams") or {}
    return several


def node_copy(request: Json) -> Json:
    """The Node as it was asked for. No later edit of the real nodes shows in it."""
    node: Json = _node_specs(request)[0].get("node", {})
    return node


def node_names(request: Json) -> list[str]:
    short, names = last(request["name"]), []
    for spec in _node_specs(request):
        if several := _several(spec):
            prefix = several.get("nodeIdPrefix") or short
            names += [f"{prefix}-{index}" for index in range(int(several.get("nodeCount", 0)))]
        else:
            names.append(spec.get("nodeId") or short)
    return names


def request_fields(request: Json) -> dict[str, Any]:
    """What a QueuedResource says beside its node, as arguments for its spec."""
    first, policy = _node_specs(request)[0], request.get("queueingPolicy", {})
    reservation = request.get("reservationName", "")

    def moment(word: str, bound: str) -> str | None:
        found = policy.get(f"{word}Duration") or policy.get(f"{word}Time")
        return found or policy.get("validInterval", {}).get(bound)  # type: ignore[no-any-return]

    return {
        "capacity": _capacity(request),
        "reservation": reservation if reservation and last(reservation) != "-" else None,
        "max_run_duration": request.get("runDuration", {}).get("maxRunDuration"),
        "node_count": len(node_names(request)),
        "node_id": first.get("nodeId"),
        "node_id_prefix": _several(first).get("nodeIdPrefix"),
        "valid_after": moment("validAfter", "startTime"),
        "valid_until": moment("validUntil", "endTime"),
    }


def _capacity(request: Json) -> str:
    model, flags = request.get("provisioningModel"), node_copy(request).get("schedulingConfig", {})
    if model == "FLEX_START":
        return "flex-start"
    if model == "SPOT" or "spot" in request or "bestEffort" in request or flags.get("spot"):
        return "spot"
    reserved = request.get("reservationName") or request.get("guaranteed", {}).get("reserved")
    return "reserved" if reserved or flags.get("reserved") or model == "RESERVATION_BOUND" else "on-demand"
