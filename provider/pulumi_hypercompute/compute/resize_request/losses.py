"""What changes cost a resize request."""

from collections.abc import Iterator

from ...core.schema.losses import Loss, Losses, Lost
from .spec import ResizeRequestSpec, ResizeRequestStatus


class ResizeRequestLosses(Losses[ResizeRequestSpec, ResizeRequestStatus]):
    def of_delete(self) -> Iterator[Loss]:
        if self.status.state in ("ACCEPTED", "CREATING", None):
            yield Loss(Lost.QUEUE_PLACE, certain=self.status.state == "ACCEPTED")

    def delete_notes(self) -> Iterator[str]:
        if self.status.state == "SUCCEEDED" and self.status.instances:
            yield "Unless its group is deleted too, its VMs stay running and billing; the new one adds more."
