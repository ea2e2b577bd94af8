"""A Spot TPU in the first zone that has room. After a preemption, `pulumi up --refresh` makes a new one."""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

node = hc.TpuNode(
    "train",
    zones=config.get_object("zones") or ["us-east5-b", "us-east1-d", "europe-west4-a"],
    retry_stockouts=True,
    accelerator_type=config.get("accelerator", "v6e-16"),
    capacity="spot",
    # It runs on every worker of every new node, so it is where a job resumes from its checkpoint.
    metadata={"startup-script": config.get("script", "#!/bin/bash\necho 'ready to train'\n")},
    opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create="1h")),
)

pulumi.export("id", node.id)
pulumi.export("zone", node.zone)
pulumi.export("workers", node.worker_ips)
