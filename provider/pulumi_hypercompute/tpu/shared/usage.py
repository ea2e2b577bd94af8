"""What one TPU node holds, whether a queued resource made it or not."""

import functools

from ...core.schema.usage import Unit, known
from .spec import NodeFields, known_shape


def node_unit(spec: NodeFields) -> Unit:
    accelerator_type = known(lambda: spec.accelerator_type)
    listed = unit_of_type(accelerator_type or "")
    return listed or Unit(accelerator_type, None, known(lambda: spec.chips), known(lambda: spec.hosts))


@functools.lru_cache(maxsize=1024)
def unit_of_type(accelerator_type: str) -> Unit | None:
    shape = known_shape(accelerator_type)
    return Unit(shape.accelerator_type, shape.generation, shape.chips, shape.hosts) if shape else None


def node_capacity(spec: NodeFields) -> str | None:
    return known(lambda: "spot" if spec.capacity == "preemptible" else spec.capacity)
