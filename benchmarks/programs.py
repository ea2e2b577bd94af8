"""Our programs. Those of slices and clusters ask for what the peer's in tests/support/tofu.py do."""

from collections.abc import Sequence

_NODE = 'hc.TpuNode(name, name=name, zone="us-east5-b", accelerator_type="v6e-8", labels={"team": "vision"})'
_SLICE = 'hc.AcceleratorSlice(name, zone="us-east5-b", machine_type="ct6e-standard-4t", topology="4x4")'
_CLUSTER = """hc.Cluster(
    name,
    name=name,
    region="us-central1",
    network_resources={"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    storage_resources={"home": {"existing_filestore": {
        "filestore": "projects/demo/locations/us-central1-b/instances/home"}}},
    compute_resources={"gpu": {"new_spot_instances": {
        "zone": "us-central1-b", "machine_type": "a4-highgpu-8g"}}},
    slurm={
        "login_nodes": {"count": 1, "zone": "us-central1-b", "machine_type": "n2-standard-8",
                        "storage_configs": [{"id": "home", "local_mount": "/home"}]},
        "node_sets": [{"id": "gpu", "compute_id": "gpu", "static_node_count": 2}],
        "partitions": [{"id": "train", "node_set_ids": ["gpu"]}],
    },
)"""

EXPORT_WHEN_NOTICED = """
import time
for name, resource in made.items():
    waited_for = resource.group if isinstance(resource, hc.AcceleratorSlice) else resource
    pulumi.export(name, waited_for.id.apply(lambda id: [id, time.time()]))
"""


def _many(count: int, prefix: str, declaration: str) -> str:
    return (
        "import pulumi\nimport pulumi_hypercompute as hc\n"
        f'names = [f"{prefix}{{number}}" for number in range({count})]\n'
        f"made = {{name: {declaration} for name in names}}\n"
    )


def nodes(count: int) -> str:
    return _many(count, "node", _NODE)


def queued_resources(count: int) -> str:
    return _many(count, "run", _NODE.replace("TpuNode", "TpuQueuedResource"))


def slices(count: int) -> str:
    return _many(count, "slice", _SLICE)


def clusters(count: int) -> str:
    return _many(count, "lab", _CLUSTER)


def fleet(size: int, shape: str = 'accelerator_type="v6e-8"', zones: Sequence[str] = ("us-east5-b",)) -> str:
    options = [{"capacity": "on-demand", "zones": list(zones)}]
    more = 'labels={"team": "vision"}, spread=True, creates_per_minute=100_000'
    declaration = f'hc.Fleet("train", size={size}, {shape}, options={options}, {more})'
    return f"import pulumi_hypercompute as hc\n{declaration}\n"


def empty_dynamic_resources(count: int) -> str:
    """The least that a dynamic provider can cost: it starts Pulumi's host, and checks nothing."""
    return (
        "from pulumi import dynamic\nclass Empty(dynamic.ResourceProvider): pass\nprovider = Empty()\n"
        "class Node(dynamic.Resource): pass\n"
        f'for number in range({count}):\n    Node(provider, f"node{{number}}", {{}})\n'
    )


def bare_components(count: int) -> str:
    return (
        f"import pulumi\nfor number in range({count}):\n"
        '    pulumi.ComponentResource("bench:index:Bare", f"node{number}")\n'
    )
