"""The Pulumi program of the live check."""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()
name, labels = config.require("name"), {"live-check": config.require("label")}
limits = pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create="20m", update="10m"))

template = hc.InstanceTemplate(
    "template",
    name=name,
    machine_type="e2-micro",
    disks=[{"source_image": "projects/debian-cloud/global/images/family/debian-12"}],
)
hc.WorkloadPolicy("policy", name=name, type="HIGH_THROUGHPUT")
hc.InstanceGroup(
    "group", name=name, instance_template=template.id, target_size=0, all_instances_config={"labels": labels}
)
if accelerator_type := config.get("tpu"):
    node = hc.TpuNode(
        "node",
        name=name,
        accelerator_type=accelerator_type,
        capacity="spot",
        labels=labels,
        # Without a public address it needs Private Google Access, which a default network lacks.
        network_config={"enable_external_ips": True},
        opts=limits,
    )
    pulumi.export("worker_ips", node.worker_ips)
if accelerator_type := config.get("queued"):
    request = hc.TpuQueuedResource(
        "queued",
        name=f"{name}-queued",
        accelerator_type=accelerator_type,
        capacity="spot",
        network_config={"enable_external_ips": True},
        opts=limits,
    )
    pulumi.export("queued", request.worker_ips[0])
if accelerator_type := config.get("slice"):
    # The names of its template and policy start with the logical name, by which the clean-up finds them.
    pod = hc.AcceleratorSlice(
        f"{name}-slice", name=f"{name}-slice", accelerator_type=accelerator_type, capacity="spot", opts=limits
    )
    pulumi.export("slice", pod.worker_ips)
    pulumi.export("topology_state", pod.topology_state)
