"""Two H100 hosts for four hours. The group starts empty, and the request fills it once both are free."""

import pulumi

import pulumi_hypercompute as hc

template = hc.InstanceTemplate(
    "h100",
    machine_type="a3-highgpu-8g",
    disks=[{"source_image": "projects/cos-cloud/global/images/family/cos-121-lts", "disk_size_gb": 200}],
    capacity="flex-start",
    max_run_duration="4h",
)

group = hc.InstanceGroup("h100", zone="us-central1-a", instance_template=template.id)

request = hc.ResizeRequest("pair", instance_group_manager=group.id, resize_by=2)

pulumi.export("state", request.state)
pulumi.export("provisioning_model", request.provisioning_model)
pulumi.export("workers", request.worker_ips)
