"""A Spot TPU in whichever of two zones has room."""

import pulumi

import pulumi_hypercompute as hc

node = hc.TpuNode(
    "train",
    zones=["us-east5-b", "us-east1-d"],
    accelerator_type=pulumi.Config().get("accelerator", "v6e-8"),
    capacity="spot",
)

pulumi.export("id", node.id)
pulumi.export("zone", node.zone)
pulumi.export("workers", node.worker_ips)
