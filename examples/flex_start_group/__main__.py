"""Two H100 hosts for four hours. Google queues the request, and starts both at once when they are free."""

import pulumi

import pulumi_hypercompute as hc

pair = hc.AcceleratorSlice(
    "h100",
    zone="us-central1-a",
    machine_type="a3-highgpu-8g",
    vm_count=2,
    capacity="flex-start",
    max_run_duration="4h",
    opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create="12h")),
)

pulumi.export("provisioning_model", pair.provisioning_model)
pulumi.export("workers", pair.worker_ips)
