from tests.samples.cluster import ARGUMENTS, MACHINES
from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "ComputeResource",
        {"config": {"new_spot_instances": MACHINES}, "node_set": {"static_node_count": 1}},
        update={"config": {"new_on_demand_instances": MACHINES}},
        replace={"name": "other"},
        needs=lambda engine: {"cluster": engine.up("Cluster", "lab", **ARGUMENTS).id},
    )
]
