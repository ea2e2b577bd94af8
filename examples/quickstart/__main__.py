"""A TPU node, an accelerator slice and a Slurm cluster."""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

node = hc.TpuNode(
    "train",
    zone="us-east5-b",
    accelerator_type=config.get("accelerator", "v6e-8"),
    capacity="spot",
    # A new project's network has no Cloud NAT, so without an address the hosts could not reach pip.
    network_config={"enable_external_ips": True},
)

pod = hc.AcceleratorSlice(
    "serve",
    zone="us-east5-b",
    accelerator_type="v6e-16",
    capacity="spot",
    network_interfaces=[{"network": "default", "access_configs": [{}]}],
    # Without an account the VMs could not read a bucket.
    service_account={"email": "default"},
)

lab = hc.Cluster(
    "lab",
    region="us-central1",
    labels={"team": config.get("team", "vision")},
    # The default network lacks what a cluster needs. Google sets up a new one with all of it.
    network_resources={"net": {"new_network": {"network": "lab"}}},
    storage_resources={
        "home": {
            "new_filestore": {
                "filestore": "lab-home",
                "tier": "ZONAL",
                "file_shares": [{"file_share": "home", "capacity_gb": 1024}],
            }
        }
    },
    compute_resources={
        "gpu": {"new_spot_instances": {"zone": "us-central1-b", "machine_type": "a4-highgpu-8g"}}
    },
    slurm={
        "login_nodes": {
            "count": 1,
            "zone": "us-central1-b",
            "machine_type": "n2-standard-8",
            "storage_configs": [{"id": "home", "local_mount": "/home"}],
        },
        "node_sets": [{"id": "gpu", "compute_id": "gpu", "static_node_count": 2}],
        "partitions": [{"id": "train", "node_set_ids": ["gpu"]}],
    },
    # Without this, `pulumi destroy` refuses to delete the home directories along with the cluster.
    allow_data_loss=True,
)

pulumi.export("node_workers", node.worker_ips)
pulumi.export("slice_workers", pod.worker_ips)
pulumi.export("slice_chips", pod.chips)
pulumi.export("cluster_login", lab.login_instances)
