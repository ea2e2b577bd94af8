"""Starts pending maintenance now, rather than in its window."""

from collections.abc import Iterator
from typing import ClassVar

from ...catalog import machines
from ...compute.instance_group.lifecycle import InstanceGroupLifecycle
from ...compute.shared.api import Compute
from ...core.gcp.api_errors import ApiError, Json
from ...core.gcp.call import Pending
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.reconcile.lifecycle import Phase, Read
from ...core.schema.losses import Loss, Lost
from ...core.schema.mapper import dig
from ...errors import HypercomputeError, RefusedError
from ...tpu.queued_resource.convert import ALPHA
from ...tpu.shared.api import Tpu
from ..live import MISSING, Maintenance
from .base import STOPPED, Outcome, Remedy

_KEEP_SSDS = ("A3 Ultra", "A4", "A4X")
_ENDED = (*STOPPED, "PREEMPTED", "DELETING", MISSING)


class Maintain(Remedy):
    cause: ClassVar[str] = "The maintenance"

    def check(self) -> None:
        name, window = self.host.name, self.host.maintenance
        if window is None:
            raise RefusedError(
                f"Google has announced no maintenance for {name}, so there is none to start.",
                self.alternative(),
            )
        if window.status == "ONGOING":
            raise RefusedError(
                f"The maintenance of {name} is already under way.",
                "`hypercompute status --watch` follows it.",
            )
        if not window.can_reschedule:
            raise RefusedError(
                f"Google does not let the maintenance of {name} start before its window, at {window.start}.",
                f"Save a checkpoint by then. {self.alternative()}",
            )
        if not self.host.running:
            raise RefusedError(f"{name} is {self.host.state}, and must be running.", self.alternative())

    def losses(self) -> Iterator[Loss]:
        if dig(self.host.raw, "scheduling", "onHostMaintenance") == "MIGRATE":
            return
        yield self.downtime()
        if machines.family(self.machine_type).name not in _KEEP_SSDS or not self.restarts:
            yield from self.local_ssds(certain=False)
        if not self.restarts and self.chips:
            yield self.loss(Lost.CHIPS, self.member.chips if self.takes_slice else self.chips)

    def notes(self) -> Iterator[str]:
        if self.takes_slice:
            yield "A large slice can be down for hours."
        if not self.restarts:
            yield "The VM has no automatic restart, so it will stay stopped unless its group repairs it."

    def start(self, cloud: Cloud) -> Operation:
        if not self.is_node:
            return Compute(cloud).post(self.host.id, "performMaintenance")
        path, body = f"{self.host.id}:performMaintenance", {}
        if queued := self.member.queued_resource:
            path, body = f"{queued}:performMaintenanceQueuedResource", {"nodeNames": [self.host.name]}
        try:
            return Tpu(cloud).operation(cloud.json("tpu", "POST", f"{ALPHA}/{path}", body), ALPHA)
        except ApiError:
            # These calls take no request id, so a retry is refused if the try before it was acted on.
            if not cloud.call.unanswered or self._is_still_pending(self._read(cloud)[1]):
                raise
            return Operation({"done": True}, dict)

    def _read(self, cloud: Cloud) -> tuple[str, Maintenance | None]:
        body: Json = (Tpu(cloud).get if self.is_node else Compute(cloud).get)(self.host.id) or {}
        window = body.get("resourceStatus", body).get("upcomingMaintenance")
        return body.get("state" if self.is_node else "status", MISSING), Maintenance.of(window)

    def _is_still_pending(self, window: Maintenance | None) -> bool:
        """A pending window that starts later is that of the next maintenance."""
        first = self.host.maintenance
        return bool(
            first and window and window.status == "PENDING" and (window.start or "") <= (first.start or "")
        )

    def poll(self, cloud: Cloud, operation: Operation) -> Outcome | Pending:
        name, (state, window) = self.host.name, self._read(cloud)
        if self._is_still_pending(window):
            if operation.error:
                raise operation.error
            return Pending("waiting for the maintenance to begin")
        if window and window.status == "ONGOING":
            return Pending(f"{state}, under maintenance")
        if state in _ENDED and not self.restarts:
            return Outcome(state, f"The maintenance has left {name} {state}. {self.alternative()}")
        # A VM may be TERMINATED for a moment, before its automatic restart.
        if state == MISSING or (self.is_node and state in _ENDED):
            raise HypercomputeError(f"{name} is {state} after its maintenance.", self.alternative())
        if state not in ("READY", "RUNNING"):
            return Pending(state)
        if self.takes_slice and not self.is_node:
            group = InstanceGroupLifecycle(cloud).observe(self.member.id, None, Read.POLL)
            if group is None or group.phase not in (Phase.READY, Phase.PENDING):
                detail = group.detail if group else "gone"
                raise HypercomputeError(f"After the maintenance, the slice is {detail}.", self.replacement())
            if group.phase is Phase.PENDING:
                return Pending(group.detail)
        return Outcome(state, f"The maintenance of {name} is over, and it is {state}.")
