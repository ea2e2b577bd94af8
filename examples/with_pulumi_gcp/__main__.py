"""A TPU node whose network, disk and identity come from pulumi-gcp. It needs `pulumi-hypercompute[gcp]`."""

import pulumi
import pulumi_gcp as gcp

import pulumi_hypercompute as hc

project = pulumi.Config("gcp").require("project")
region, zone = "us-east5", "us-east5-b"

network = gcp.compute.Network("ml", auto_create_subnetworks=False)
subnetwork = gcp.compute.Subnetwork(
    "ml",
    network=network.id,
    region=region,
    ip_cidr_range="10.10.0.0/20",
    private_ip_google_access=True,  # Workers without public addresses need it.
)
disk = gcp.compute.Disk("scratch", zone=zone, type="hyperdisk-balanced", size=500)
account = gcp.serviceaccount.Account("runner", account_id="tpu-runner")

agent = hc.TpuServiceIdentity("agent", zone=zone)
grants = [
    gcp.projects.IAMMember("agent", project=project, role="roles/tpu.serviceAgent", member=agent.member),
    gcp.projects.IAMMember("logs", project=project, role="roles/logging.logWriter", member=account.member),
]

node = hc.TpuNode(
    "train",
    zone=zone,
    accelerator_type="v6e-8",
    network_config={"network": network.id, "subnetwork": subnetwork.id},
    data_disks=[{"source_disk": disk.id}],
    service_account={"email": account.email, "scopes": ["cloud-platform"]},
    opts=pulumi.ResourceOptions(depends_on=grants),
)

pulumi.export("workers", node.worker_ips)
