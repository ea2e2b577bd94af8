"""Several slices, granted together or not at all.

With `pulumi config set wait_until queued`, `up` returns once the request is in the queue, and a later
`pulumi up --refresh` fills in the addresses.
"""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

run = hc.TpuQueuedResource(
    "pretrain",
    zone=config.get("zone", "us-east5-a"),
    accelerator_type=config.get("accelerator", "v5p-16"),
    node_count=config.get_int("slices", 2),
    reservation=config.get("reservation"),
    valid_until="7d",
    wait_until=config.get("wait_until", "ready"),
    labels={"run": config.get("run", "first")},
)

pulumi.export("state", run.state)
pulumi.export("nodes", run.node_names)
pulumi.export("workers", run.worker_ips)
