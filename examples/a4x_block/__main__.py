"""An A4X block: 18 VMs, 72 GPUs, one NVLink domain. The reservation and both networks must exist."""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

block = hc.AcceleratorSlice(
    "rack",
    zone="us-central1-a",
    machine_type="a4x-highgpu-4g",
    topology="1x72",
    reservation=config.get("reservation", "gb200"),
    fabric={"subnetworks": ["gpu-0", "gpu-1"]},
    boot_disk={"disk_size_gb": 500},
)

pulumi.export("gpus", block.chips)
pulumi.export("workers", block.worker_ips)
