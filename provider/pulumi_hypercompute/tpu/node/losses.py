"""What changes cost a TPU node."""

from collections.abc import Iterator

from ...core.schema.differ import Difference
from ...core.schema.losses import Loss, Lost
from ...core.schema.unknown import UNKNOWN
from ...errors import RefusedError
from ..shared.losses import NodeLosses
from .spec import TpuNodeSpec, TpuNodeStatus

_WITHOUT_CHIPS = ("PREEMPTED", "TERMINATED", "STOPPED", "STOPPING")
_GETTING_CHIPS = ("CREATING", "STARTING", None)


def _edits_state(changes: list[Difference]) -> bool:
    return any(change.path == ("desired_state",) for change in changes)


class TpuNodeLosses(NodeLosses[TpuNodeSpec, TpuNodeStatus]):
    def of_delete(self) -> Iterator[Loss]:
        yield Loss(Lost.VM, amount=self.current.hosts)
        yield from self._chips(certain=True)

    def of_update(self, wanted: TpuNodeSpec, changes: list[Difference]) -> Iterator[Loss]:
        yield from super().of_update(wanted, changes)
        state = wanted.desired_state
        stops = _edits_state(changes) and (state is UNKNOWN or state == "stopped")
        if stops and self.status.state not in _WITHOUT_CHIPS:
            certain = state is not UNKNOWN
            yield Loss(Lost.RUNNING_VM, "", self.current.hosts, certain, cause="The edit of desired_state")
            yield from self._chips(certain)

    def _chips(self, certain: bool) -> Iterator[Loss]:
        if (state := self.status.state) not in _WITHOUT_CHIPS:
            yield Loss(Lost.CHIPS, "", self.current.chips, certain and state not in _GETTING_CHIPS)

    def update_notes(self, wanted: TpuNodeSpec, changes: list[Difference]) -> Iterator[str]:
        yield from super().update_notes(wanted, changes)
        if not _edits_state(changes) or wanted.desired_state is UNKNOWN:
            return
        if wanted.desired_state != "stopped":
            yield "Starting the node needs free capacity in the zone, and its addresses may change."
        elif self.status.queued_resource:
            raise RefusedError("desired_state: Google cannot stop a node that a queued resource made.")
