"""What a compute resource holds."""

from collections.abc import Iterator

from ...core.schema.usage import Holder, Usage
from ..shared.usage import node_set_usage
from .spec import ComputeResourceSpec, ComputeResourceStatus


class ComputeResourceHolder(Holder[ComputeResourceSpec, ComputeResourceStatus]):
    def find_usage(self) -> Iterator[Usage]:
        if (nodes := self.spec.node_set) is not None:
            yield from node_set_usage(nodes, self.spec.config, self.spec.location().region)
