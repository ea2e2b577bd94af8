"""What changes cost a queued resource."""

from collections.abc import Iterator

from ...core.schema.differ import Difference
from ...core.schema.losses import IF_SERVED, Loss, Lost, possible
from ...errors import RefusedError
from ..shared.losses import NodeLosses
from .spec import ENDED, UNSERVED, TpuQueuedResourceSpec, TpuQueuedResourceStatus, no_nodes_yet


class TpuQueuedResourceLosses(NodeLosses[TpuQueuedResourceSpec, TpuQueuedResourceStatus]):
    def of_delete(self) -> Iterator[Loss]:
        spec, active = self.current, self.status.state == "ACTIVE"
        cause = "The change"
        if self.status.state in (*UNSERVED, None):
            yield Loss(Lost.QUEUE_PLACE)
            cause = IF_SERVED
        elif not active:
            return
        yield Loss(Lost.VM, "", spec.hosts and spec.hosts * spec.node_count, active, cause=cause)
        yield Loss(Lost.CHIPS, "", spec.chips and spec.chips * spec.node_count, active, cause=cause)

    def of_update(self, wanted: TpuQueuedResourceSpec, changes: list[Difference]) -> Iterator[Loss]:
        losses = super().of_update(wanted, changes)
        yield from losses if self.status.state == "ACTIVE" else possible(losses)

    def delete_notes(self) -> Iterator[str]:
        if self.status.state in ("ACTIVE", *UNSERVED, None):
            yield from super().delete_notes()
        else:
            yield "Deleting the queued resource frees the quota that it holds."

    def update_notes(self, wanted: TpuQueuedResourceSpec, changes: list[Difference]) -> Iterator[str]:
        certain = [change for change in changes if not change.uncertain]
        if certain and self.status.state in UNSERVED:
            raise no_nodes_yet(self.status.state, certain)
        if certain and self.status.state in ENDED:
            raise RefusedError(
                "The queued resource's flex-start run has ended, so there are no nodes to take the edit.",
                "Undo the edit, or set renew=True to queue for a new run.",
            )
        yield from super().update_notes(wanted, changes)
