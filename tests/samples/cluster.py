from tests.support.samples import Sample

ZONE = "us-central1-b"
MACHINES = {"zone": ZONE, "machine_type": "n2-standard-8"}
ARGUMENTS = {
    "region": "us-central1",
    "network_resources": {"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    "storage_resources": {"home": {"existing_filestore": {"filestore": "home"}}},
    "compute_resources": {"cpu": {"new_spot_instances": MACHINES}},
    "slurm": {
        "login_nodes": {"count": 1, **MACHINES, "storage_configs": [{"id": "home", "local_mount": "/home"}]},
        "node_sets": [{"id": "cpu", "compute_id": "cpu", "static_node_count": 2}],
        "partitions": [{"id": "batch", "node_set_ids": ["cpu"]}],
    },
}


def lose_the_login_node(cloud, made):
    cloud._change(lambda store: store.records[made.id].meta.update(logins=0))


SAMPLES = [
    Sample(
        "Cluster",
        ARGUMENTS,
        update={"compute_resources": {"cpu": {"new_on_demand_instances": MACHINES}}},
        outage=lose_the_login_node,
        replace={"network_resources": {"net": {"new_network": {"network": "lab"}}}},
    )
]
