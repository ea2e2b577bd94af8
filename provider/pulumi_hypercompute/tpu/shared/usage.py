"""What one TPU node holds, whether a queued resource made it or not."""

from ...core.schema.usage import Unit, known
from .spec import NodeFields, known_shape


def node_unit(spec: NodeFields) -> Unit:
    accelerator_type = known(lambda: spec.accelerator_type)
    shape = known_shape(accelerator_type) if accelerator_type else None
    if shape is None:
        return Unit(accelerator_type, None, known(lambda: spec.chips), known(lambda: spec.hosts))
    return Unit(shape.accelerator_type, shape.generation, shape.chips, shape.hosts)


def node_capacity(spec: NodeFields) -> str | None:
    return known(lambda: "spot" if spec.capacity == "preemptible" else spec.capacity)
