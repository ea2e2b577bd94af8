"""What a cluster holds: its own node sets. Each ComputeResource counts the one that it adds."""

from collections.abc import Iterator
from typing import Any

from ...core.schema.unknown import UNKNOWN
from ...core.schema.usage import Holder, Usage, known
from ..shared.usage import node_set_usage
from .spec import ClusterSpec, ClusterStatus


class ClusterHolder(Holder[ClusterSpec, ClusterStatus]):
    def find_usage(self) -> Iterator[Usage]:
        spec = self.spec
        node_sets = known(lambda: list(spec.slurm.node_sets) if spec.slurm else [])
        for nodes in [UNKNOWN] if node_sets is None else node_sets:
            yield from node_set_usage(nodes, self._config(nodes), known(lambda: spec.region))

    def _config(self, nodes: Any) -> Any:
        config = known(lambda: self.spec.compute_resources.get(nodes.compute_id))
        return UNKNOWN if config is None else config
