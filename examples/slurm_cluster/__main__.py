"""A Slurm cluster with a reserved pool for training, and a spot pool that grows with the queue.

The reservation exists already. The cluster creates its network, with the firewall rules that it needs, and
the Filestore instance at /home. A destroy erases that, unless you have deployed with keepHome set to true.
"""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()
zone = config.get("zone", "us-central1-b")

cluster = hc.Cluster(
    "lab",
    region=zone.rpartition("-")[0],
    network_resources={"net": {"new_network": {"network": config.get("network", "lab")}}},
    storage_resources={
        "home": {
            "new_filestore": {
                "filestore": config.get("filestore", "lab-home"),
                "tier": "ZONAL",
                "file_shares": [{"file_share": "home", "capacity_gb": 1024}],
            }
        }
    },
    allow_data_loss=not config.get_bool("keepHome"),
    compute_resources={
        "reserved": {"new_reserved_instances": {"reservation": config.get("reservation", "a4-block")}},
        "spot": {"new_spot_instances": {"zone": zone, "machine_type": "a4-highgpu-8g"}},
    },
    slurm={
        "login_nodes": {
            "count": 1,
            "zone": zone,
            "machine_type": "n2-standard-8",
            "storage_configs": [{"id": "home", "local_mount": "/home"}],
        },
        "node_sets": [
            {"id": "reserved", "compute_id": "reserved", "static_node_count": config.get_int("nodes", 4)},
            {"id": "spot", "compute_id": "spot", "max_dynamic_node_count": 8},
        ],
        "partitions": [
            {"id": "train", "node_set_ids": ["reserved"]},
            {"id": "sweeps", "node_set_ids": ["spot"]},
        ],
        "default_partition": "train",
    },
)

pulumi.export("cluster", cluster.id)
pulumi.export("login_instances", cluster.login_instances)
