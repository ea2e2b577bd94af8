"""Only ever type-checked."""

from typing import assert_type

import pulumi

import pulumi_hypercompute as hc
from pulumi_hypercompute.resources.tpu_queued_resource import DataDiskArgs

text: pulumi.Output[str] = pulumi.Output.from_input("a")
number: pulumi.Output[int] = pulumi.Output.from_input(1)

node = hc.TpuNode(
    "train",
    pulumi.ResourceOptions(protect=True),
    zones=[text, "us-east5-b"],
    accelerator_type=text,
    labels={"team": text},
    network_config={"network": text, "queue_count": number},
    data_disks=[{"source_disk": text, "mode": "READ_ONLY"}],
)
assert_type(node.state, pulumi.Output[str])
assert_type(node.worker_ips, pulumi.Output[list[str]])
assert_type(node.network_config.apply(lambda config: config.enable_external_ips), pulumi.Output[bool])
assert_type(hc.TpuNode.get("got", node.id), hc.TpuNode)
assert_type(hc.AcceleratorSlice("pod", zone=text, accelerator_type="tpu7x-16").chips, pulumi.Output[int])
hc.Cluster("lab", network_resources={"net": {"existing_network": {"network": text, "subnetwork": text}}})
hc.TpuNode("a", data_disks=[DataDiskArgs(source_disk=text)])
assert_type(hc.RefusedError("No.").hint, str)
assert_type(hc.get_node("train"), hc.NodeInfo)
assert_type(hc.get_guest_attributes_output(text, worker_ids=[number]), pulumi.Output[list[dict[str, str]]])

hc.get_node(text)  # type: ignore[arg-type]
hc.TpuNode("a", zone=3)  # type: ignore[arg-type]
hc.TpuNode("a", zone=number)  # type: ignore[arg-type]
hc.TpuNode("a", acceleratorType="v6e-8")  # type: ignore[call-arg]
hc.TpuNode("a", network_config={"netwrok": "a"})  # type: ignore[arg-type]
hc.TpuNode("a", data_disks=[{"mode": "READ_ONLY"}])  # type: ignore[list-item]
hc.AcceleratorSlice("a", accelerator_type=text)  # type: ignore[arg-type]
misspelt = hc.TpuNod  # type: ignore[attr-defined]
