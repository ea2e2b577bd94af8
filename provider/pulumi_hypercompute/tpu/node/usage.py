"""What a TPU node holds."""

from collections.abc import Iterator

from ...core.schema.unknown import UNKNOWN
from ...core.schema.usage import Holder, Offer, Pool, Usage, known, known_zones
from ..shared.usage import node_capacity, node_unit
from .spec import TpuNodeSpec, TpuNodeStatus


class TpuNodeHolder(Holder[TpuNodeSpec, TpuNodeStatus]):
    def find_usage(self) -> Iterator[Usage]:
        spec, current = self.spec, self.current or self.spec
        if not known(lambda: (spec.desired_state or current.desired_state) == "stopped"):
            yield Usage(Pool.TPU_API, (Offer(node_unit(spec), node_capacity(spec), self._zones()),), 1)

    def _zones(self) -> tuple[str | None, ...]:
        """A node that exists stays where it is, as long as that zone is listed."""
        spec = self.spec
        if spec.zone is not None:
            return known_zones(UNKNOWN if spec.zone is UNKNOWN else [spec.zone])
        listed = known_zones(spec.zones)
        return (self.current.zone,) if self.current and self.current.zone in listed else listed
