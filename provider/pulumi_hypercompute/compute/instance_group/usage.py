"""What a managed instance group holds."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from ...catalog.units import vm_unit
from ...core.schema import values
from ...core.schema.unknown import UNKNOWN
from ...core.schema.usage import Holder, Offer, Pool, Unit, Usage, known, known_zones
from ..instance_template.spec import InstanceTemplateSpec
from ..shared.spec import TEMPLATE
from .blocks import InstanceGroupStatus
from .spec import InstanceGroupSpec


class InstanceGroupHolder(Holder[InstanceGroupSpec, InstanceGroupStatus]):
    source_argument: ClassVar[str] = "instance_template"

    def source_id(self) -> str | None:
        return known(lambda: TEMPLATE.expand(self.spec.instance_template or "", self.spec.location()))

    def find_usage(self) -> Iterator[Usage]:
        offers, size = self.offers(), self._size()
        served = self.status is not None and len(self.status.worker_ips) >= (size or 1)
        queued = not served and any(offer.capacity == "flex-start" for offer in offers)
        yield Usage(Pool.COMPUTE, offers, size, surge=known(lambda: self._surge(size)) or 0, queued=queued)

    def offers(self) -> tuple[Offer, ...]:
        """One for each machine type that a new VM may have, unless that has no accelerator."""
        spec, capacity = self.spec, self._of_template("capacity")
        zones: Any = known(lambda: spec.distribution_policy_zones or None)
        zones = zones or [known(lambda: spec.zone or spec.region)]
        reservation = self._of_template("reservation")
        run = known(self._run_seconds) if capacity == "flex-start" else None
        return tuple(
            Offer(unit, capacity, known_zones(zones), reservation, run_seconds=run)
            for unit in dict.fromkeys(self._units())
            if unit
        )

    @property
    def _template(self) -> InstanceTemplateSpec | None:
        found = self.source.spec if self.source else None
        return found if isinstance(found, InstanceTemplateSpec) else None

    def _of_template(self, name: str) -> Any:
        """What the group states, or else its template, or else the state while the template is the same."""
        same = self.current and self.source_id() == InstanceGroupHolder(self.current).source_id()
        for spec in (self.spec, self._template, self.current if same else None):
            if (value := getattr(spec, name, None)) is not None and value is not UNKNOWN:
                return value
        return None

    def _units(self) -> Iterator[Unit | None]:
        selected = known(lambda: [str(name) for name in self.spec.selected_types()])
        types = [None] if selected is None else selected or [self._of_template("machine_type")]
        for machine_type in types:
            unit = vm_unit(machine_type)
            if unit is None:
                yield self._guests(machine_type)
            elif unit.chips is None and (shape := known(self.spec.shape)):
                yield Unit(machine_type, None, shape.chips_per_host, 1)
            else:
                yield unit

    def _guests(self, machine_type: str | None) -> Unit | None:
        """The GPUs that the template attaches to a CPU machine."""
        guests = self._template.guest_accelerators if self._template else []
        count = known(lambda: sum(guest.count for guest in guests))
        return None if count == 0 else Unit(machine_type, known(lambda: guests[0].type), count, 1)

    def _run_seconds(self) -> int | None:
        if (template := self._template) is None:
            return None
        if template.max_run_duration is not None:
            return values.seconds(str(template.max_run_duration))
        limit = template.scheduling.max_run_duration
        return limit.seconds if limit else None

    def _size(self) -> int | None:
        """A size that is left to others counts as it was last seen."""
        spec = self.spec
        if self.status is not None and self.current is None:
            return max(spec.target_size or 0, self.status.current_size)
        if spec.target_size is not None:
            return known(lambda: spec.target_size)
        if self.status is not None:
            return self.status.current_size
        # A workload policy's topology, which the group does not state, may decide the size.
        may_be_slice = known(lambda: spec.resource_policies.workload_policy is not None) is not False
        return None if may_be_slice else 0

    def _surge(self, size: int | None) -> int:
        policy = self.spec.update_policy
        if policy.type != "PROACTIVE" or policy.replacement_method == "RECREATE" or not size:
            return 0
        if policy.max_surge_percent is not None:
            return math.ceil(size * policy.max_surge_percent / 100)
        if policy.max_surge_fixed is not None:
            return min(size, policy.max_surge_fixed)
        # Google's default is one for each zone, and it picks three zones for a regional group.
        return min(size, 1 if self.spec.zone else len(self.spec.distribution_policy_zones or ()) or 3)
