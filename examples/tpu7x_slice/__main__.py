"""A two-host TPU7x slice from a reservation, since spot and flex-start TPU7x need an allowlist.

`pulumi config set state stopped` parks it; `running` brings it back.
"""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

pod = hc.AcceleratorSlice(
    "ironwood",
    zone="us-central1-c",
    accelerator_type="tpu7x-16",
    reservation=config.get("reservation", "ironwood"),
    desired_state=config.get("state", "running"),
    boot_disk={"disk_size_gb": 200},
    service_account={"scopes": ["cloud-platform"]},
    startup_script="#!/bin/bash\nmkdir -p /mnt/checkpoints\n",
    labels={"team": "vision"},
)

pulumi.export("chips", pod.chips)
pulumi.export("topology_state", pod.topology_state)
pulumi.export("workers", pod.worker_ips)
