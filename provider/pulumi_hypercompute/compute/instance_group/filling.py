"""Grows a group through resize requests, so that its VMs come all at once or not at all."""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime

from ...core.gcp.api_errors import Json, from_compute
from ...core.gcp.call import Pending
from ...core.gcp.operations import Operation
from ...core.gcp.reading import unless_missing
from ...core.reconcile.lifecycle import Observed, Phase
from ...core.schema.mapper import dig
from ..shared.api import Compute
from .blocks import InstanceGroupStatus
from .health import errors_in
from .spec import InstanceGroupSpec

_Group = Observed[InstanceGroupSpec, InstanceGroupStatus]
_QUEUED = ("CREATING", "ACCEPTED")


@dataclass
class Filling:
    compute: Compute
    unmet: bool = False
    """Whether the group, as last reviewed, lacks VMs that it never got. No run limit explains those."""
    _accepted: tuple[object, Json] | None = None
    """The latest request while it is queued, and how the group stood when that was read."""

    def review(self, observed: _Group, spec: InstanceGroupSpec | None) -> _Group:
        """`observed`, with what the group's latest request says of it."""
        if spec is None or not spec.use_resize_requests:
            return observed
        observed = replace(observed, set_after_create=("target_size",))
        short = (observed.spec.target_size or 0) < (spec.target_size or 0)
        self.unmet = False
        if not spec.target_size or (observed.phase is Phase.READY and not short):
            return observed
        request = self._latest(observed)
        state = request.get("state")
        self.unmet = short and state != "SUCCEEDED"
        errors = errors_in(request.get("status")) or errors_in(dig(request, "status", "lastAttempt"))
        why = from_compute(errors).message if errors else None
        if state in _QUEUED and observed.phase is not Phase.BROKEN:
            accepted = state == "ACCEPTED" and spec.returns_when_queued()
            phase, detail = Phase.READY if accepted else Phase.PENDING, "queued for all its VMs at once"
        elif short and state in ("FAILED", "CANCELLED"):
            phase, detail = Phase.BROKEN, f"its resize request is {state}"
        else:
            return observed
        status = observed.status.replace(last_error=why or observed.status.last_error)
        return replace(observed, phase=phase, detail=f"{detail}; {why}" if why else detail, status=status)

    def _latest(self, observed: _Group) -> Json:
        """A request that leaves the queue changes its group, so until then reading it is a side read."""
        cloud, standing = self.compute.cloud, (observed.spec.target_size, observed.phase)
        kept = self._accepted[1] if self._accepted and self._accepted[0] == standing else None
        if kept and observed.phase is Phase.PENDING and not cloud.side_reads.allow(cloud.call, "requests"):
            return kept
        request = max(self._requests(observed), key=_created, default={})
        self._accepted = (standing, request) if request.get("state") == "ACCEPTED" else None
        return request

    def resize(self, observed: _Group, spec: InstanceGroupSpec) -> Operation:
        group, wanted = observed.spec.resource_id(), spec.target_size or 0
        if not spec.use_resize_requests:
            return self.compute.resize(group, wanted)
        queued = self._await(observed, "CREATING")
        if queued and wanted < self._size(group):
            # Google refuses to resize a group while a request is queued.
            for request in queued:
                self.compute.cancel(f"{group}/resizeRequests/{request['name']}")
            self._await(observed, *_QUEUED)
        if (missing := wanted - self._size(group)) <= 0:
            return self.compute.resize(group, wanted)
        name = f"{group}/resizeRequests/fill-{uuid.uuid4().hex[:8]}"
        return self.compute.insert(name, {"resizeBy": missing})

    def _size(self, group: str) -> int:
        return int(dig(self.compute.get(group), "targetSize") or 0)

    def _requests(self, observed: _Group) -> list[Json]:
        path = f"{observed.spec.resource_id()}/resizeRequests"
        return unless_missing(lambda: self.compute.list_all(path)) or []

    def _await(self, observed: _Group, *passing: str) -> list[Json]:
        """Waits until no request is in one of those states, and returns those that are then queued."""

        def poll() -> list[Json] | Pending:
            found = self._requests(observed)
            if any(request.get("state") in passing for request in found):
                return Pending("waiting for its resize request to settle")
            return [request for request in found if request.get("state") in _QUEUED]

        return self.compute.cloud.call.wait(poll)


def _created(request: Json) -> tuple[datetime, bool]:
    return datetime.fromisoformat(request["creationTimestamp"]), request.get("state") in _QUEUED
