"""What a resize request holds: the VMs that it adds, until the state of its group lists them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from ...core.schema.usage import Holder, Offer, Pool, Unit, Usage, known
from ..instance_group.usage import InstanceGroupHolder
from .spec import ResizeRequestSpec, ResizeRequestStatus


class ResizeRequestHolder(Holder[ResizeRequestSpec, ResizeRequestStatus]):
    source_argument: ClassVar[str] = "instance_group_manager"

    def source_id(self) -> str | None:
        return known(lambda: self.spec.instance_group_manager)

    def find_usage(self) -> Iterator[Usage]:
        spec, state = self.spec, self.status.state if self.status else None
        group = self.source if isinstance(self.source, InstanceGroupHolder) else None
        if state in ("FAILED", "CANCELLED") or self._is_counted_by(group):
            return
        location = known(lambda: spec.zone or spec.region)
        offers = group.offers() if group else (Offer(Unit(vms=1), None, (location,)),)
        if spec.requested_run_duration is not None:
            run = known(lambda: spec.requested_run_duration.seconds if spec.requested_run_duration else None)
            offers = tuple(replace(offer, run_seconds=run) for offer in offers)
        yield Usage(Pool.COMPUTE, offers, known(spec.count), queued=state != "SUCCEEDED")

    def _is_counted_by(self, group: InstanceGroupHolder | None) -> bool:
        """A request lists all the VMs of its group. If it was served and lists none, their run has ended."""
        if self.status is None:
            return False
        if not (names := {vm.name for vm in self.status.instances}):
            return self.status.state == "SUCCEEDED"
        return bool(group and group.status and names <= {vm.name for vm in group.status.instances})
