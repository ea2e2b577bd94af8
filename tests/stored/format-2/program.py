import pulumi

import pulumi_hypercompute as hc

ZONE = "us-central1-b"
script = pulumi.Output.secret("echo made-up-token")

node = hc.TpuNode(
    "node",
    zones=["us-east5-b", "us-east1-d"],
    accelerator_type="v6e-16",
    capacity="spot",
    labels={"team": "vision"},
    metadata={"startup-script": script},
    data_disks=[{"source_disk": "data", "mode": "READ_ONLY"}],
)
hc.WorkerGroup("gate", target=node.id)
hc.TpuQueuedResource("request", zone="us-east5-a", accelerator_type="v5p-8", node_count=2, valid_until="7d")
hc.TpuServiceIdentity("agent", zone="us-east5-a")
hc.AcceleratorSlice("slice", zone=ZONE, accelerator_type="tpu7x-16", capacity="spot", startup_script=script)

template = hc.InstanceTemplate(
    "template",
    machine_type="a3-highgpu-8g",
    capacity="flex-start",
    max_run_duration="1d",
    disks=[{"source_image": "debian-cloud/debian-12"}],
)
group = hc.InstanceGroup("gpus", zone=ZONE, instance_template=template.id)
hc.ResizeRequest("two", instance_group_manager=group.id, resize_by=2)

machines = {"zone": ZONE, "machine_type": "n2-standard-8"}
cluster = hc.Cluster(
    "lab",
    region="us-central1",
    network_resources={"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    storage_resources={"home": {"existing_filestore": {"filestore": "home"}}},
    compute_resources={"cpu": {"new_spot_instances": machines}},
    slurm={
        "login_nodes": {"count": 1, **machines, "storage_configs": [{"id": "home", "local_mount": "/home"}]},
        "node_sets": [{"id": "cpu", "compute_id": "cpu", "static_node_count": 2}],
        "partitions": [{"id": "batch", "node_set_ids": ["cpu"]}],
    },
)
hc.ComputeResource(
    "burst",
    cluster=cluster.id,
    config={"new_on_demand_instances": machines},
    node_set={"static_node_count": 1},
)
hc.Fleet("fleet", size=1, accelerator_type="v6e-8", options=[{"capacity": "spot", "zones": ["us-east5-b"]}])
