"""What a queued resource holds."""

from collections.abc import Iterator

from ...core.schema import values
from ...core.schema.usage import Holder, Offer, Pool, Usage, known
from ..shared.usage import node_capacity, node_unit
from .spec import TpuQueuedResourceSpec, TpuQueuedResourceStatus


class TpuQueuedResourceHolder(Holder[TpuQueuedResourceSpec, TpuQueuedResourceStatus]):
    def find_usage(self) -> Iterator[Usage]:
        spec, capacity = self.spec, node_capacity(self.spec)
        run = known(lambda: values.seconds(spec.max_run_duration or "7d"))
        offer = Offer(
            node_unit(spec),
            capacity,
            (known(lambda: spec.zone),),
            known(lambda: spec.reservation),
            run_seconds=run if capacity == "flex-start" else None,
        )
        served = self.status is not None and self.status.state == "ACTIVE"
        yield Usage(Pool.TPU_API, (offer,), known(lambda: spec.node_count), queued=not served)
