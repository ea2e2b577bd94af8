"""Two A4 VMs with all ten NICs, on networks from pulumi-gcp. It needs `pulumi-hypercompute[gcp]`."""

import pulumi
import pulumi_gcp as gcp

import pulumi_hypercompute as hc

project = pulumi.Config("gcp").require("project")
region, zone = "us-central1", "us-central1-b"
MTU = 8896


def subnetwork(name: str, network: gcp.compute.Network, block: int) -> gcp.compute.Subnetwork:
    return gcp.compute.Subnetwork(name, network=network.id, region=region, ip_cidr_range=f"10.{block}.0.0/16")


# Each of the two ordinary NICs needs a network of its own.
networks = [gcp.compute.Network(f"gvnic-{n}", auto_create_subnetworks=False, mtu=MTU) for n in range(2)]
ordinary = [subnetwork(f"gvnic-{n}", network, n) for n, network in enumerate(networks)]
for n, network in enumerate(networks):
    gcp.compute.Firewall(
        f"gvnic-{n}",
        network=network.id,
        source_ranges=[ordinary[n].ip_cidr_range],
        allows=[{"protocol": protocol} for protocol in ("tcp", "udp", "icmp")],
    )
gcp.compute.Firewall(
    "ssh-through-iap",
    network=networks[0].id,
    source_ranges=["35.235.240.0/20"],
    allows=[{"protocol": "tcp", "ports": ["22"]}],
)

# The eight RDMA NICs share one RoCE network, which belongs to one zone and needs no firewall rule.
roce = gcp.compute.Network(
    "roce",
    auto_create_subnetworks=False,
    mtu=MTU,
    network_profile=f"projects/{project}/global/networkProfiles/{zone}-vpc-roce",
)
rdma = [subnetwork(f"roce-{n}", roce, 2 + n) for n in range(8)]

rack = hc.AcceleratorSlice(
    "a4",
    zone=zone,
    machine_type="a4-highgpu-8g",
    vm_count=2,
    capacity="spot",
    fabric={
        "subnetworks": [each.id for each in ordinary],
        "rdma_subnetworks": [each.id for each in rdma],
        "access_configs": [{}],
    },
    # NCCL uses the RDMA NICs through Google's gIB plugin, which the stock image lacks.
    source_image=pulumi.Config().get("image"),
    service_account={"scopes": ["cloud-platform"]},
)

pulumi.export("gpus", rack.chips)
pulumi.export("workers", rack.worker_ips)
