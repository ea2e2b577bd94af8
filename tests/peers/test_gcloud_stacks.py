"""gcloud beside the real Pulumi CLI: the drift that a user sees, and the commands that `orphans` prints."""

import re
import subprocess
import sys

import pytest

from tests.peers.intents import CPUS, FLEX_TEMPLATE, GROUP, LAB, NODE, V6E, ZONE
from tests.support.engine import Engine
from tests.support.gcloud import Gcloud
from tests.support.samples import cloud_kinds

pytestmark = [pytest.mark.peers, pytest.mark.cli]

HEADER = "import pulumi, pulumi_hypercompute as hc\n"
FLEX_POOL = {"new_flex_start_instances": CPUS | {"machine_type": "a4-highgpu-8g", "max_duration": "1h"}}
EVERYTHING = f"""{HEADER}
def kept():
    return pulumi.ResourceOptions(retain_on_delete=True)

hc.TpuNode("node", kept(), **{V6E})
hc.TpuQueuedResource("queue", kept(), **{V6E}, node_count=2)
policy = hc.WorkloadPolicy("policy", kept(), region="us-east5", accelerator_topology="4x4")
tpus = hc.InstanceTemplate("tpus", kept(), region="us-east5", machine_type="ct6e-standard-4t")
wired = {{"workload_policy": policy.id}}
hc.InstanceGroup("slice", kept(), zone="{ZONE}", instance_template=tpus.id, resource_policies=wired)
gpus = hc.InstanceTemplate("gpus", kept(), **{FLEX_TEMPLATE})
group = hc.InstanceGroup("flex", kept(), region="us-east5", instance_template=gpus.id)
hc.ResizeRequest("request", kept(), instance_group_manager=group.id, resize_by=1)
lab = hc.Cluster("lab", kept(), **{LAB})
hc.ComputeResource("pool", kept(), cluster=lab.id, config={FLEX_POOL}, node_set={{"static_node_count": 1}})
"""


@pytest.fixture
def gcloud(tmp_path, hypercompute_emulator):
    return Gcloud(tmp_path / "gcloud", hypercompute_emulator)


def orphans(stack):
    """The kind and the removal command of each, as they are printed."""
    command = [sys.executable, "-m", "pulumi_hypercompute.cli", "orphans"]
    done = subprocess.run(
        command, cwd=stack.folder, env=stack.env, capture_output=True, text=True, check=True
    )
    return re.findall(r"^(\w+) projects/.*\n.*\n  remove: gcloud (.*)", done.stdout, re.MULTILINE)


def remove(gcloud, found):
    # The commands must carry their own project.
    gcloud.environment["CLOUDSDK_CORE_PROJECT"] = "elsewhere"
    for _, line in found:
        gcloud(line)


def test_the_printed_commands_remove_every_kind_in_their_order(gcloud, hypercompute_stack):
    stack = hypercompute_stack(EVERYTHING)
    stack.up()
    stack.destroy()
    found = orphans(stack)
    assert {kind for kind, _ in found} == set(cloud_kinds())
    remove(gcloud, found)
    assert gcloud.emulator.objects() == []


def test_the_printed_commands_leave_anothers_cluster_as_it_was(gcloud, hypercompute_stack):
    cloud = gcloud.emulator
    lab = Engine(cloud).up("Cluster", "lab", **LAB).id
    before = cloud.get(lab)
    pools = {
        "a": ({"new_spot_instances": CPUS}, "batch"),
        "b": ({"new_on_demand_instances": CPUS}, "batch"),
        "c": ({"new_reserved_instances": {"reservation": "block"}}, "own"),
    }
    stack = hypercompute_stack(
        f"""{HEADER}
for name, (config, partition) in {pools}.items():
    hc.ComputeResource(name, cluster="{lab}", config=config, partition=partition,
                       node_set={{"static_node_count": 1}}, deletion_policy="ABANDON")
"""
    )
    stack.up()
    stack.destroy()
    cloud.modify(lab, {"orchestrator": {"slurm": {"defaultPartition": "own"}}})
    first, second, _ = orphans(stack)
    remove(gcloud, [first])
    # gcloud sets a partition's whole list, so the second command now names a node set that is gone.
    assert "must name existing node sets" in gcloud.refused(second[1])
    remove(gcloud, orphans(stack))
    after = cloud.get(lab)
    for cluster in (before, after):
        # A second partition made a default necessary, and naming the only one changes nothing.
        cluster["orchestrator"]["slurm"].setdefault("defaultPartition", "batch")
        del cluster["updateTime"]
    assert after == before


def test_the_printed_commands_withdraw_what_is_still_queued(gcloud, hypercompute_stack):
    gcloud.emulator.stock_out(ZONE)
    stack = hypercompute_stack(
        f"""{HEADER}
left = dict(wait_until="queued", deletion_policy="ABANDON")
gpus = hc.InstanceTemplate("gpus", **{FLEX_TEMPLATE}, deletion_policy="ABANDON")
group = hc.InstanceGroup("flex", zone="{ZONE}", instance_template=gpus.id, **left)
hc.ResizeRequest("request", instance_group_manager=group.id, resize_by=1, **left)
hc.TpuQueuedResource("queue", **{V6E}, **left)
"""
    )
    stack.up()
    stack.destroy()
    remove(gcloud, orphans(stack))
    assert gcloud.emulator.objects() == []


def test_a_refresh_shows_gclouds_edits_and_no_more(gcloud, hypercompute_stack):
    stack = hypercompute_stack(
        f"""{HEADER}
hc.TpuNode("node", name="node", **{V6E}, labels={{"team": "vision"}})
hc.TpuQueuedResource("queue", name="queue", **{V6E}, labels={{"team": "vision"}})
gpus = hc.InstanceTemplate("gpus", **{FLEX_TEMPLATE})
hc.InstanceGroup("flex", name="flex", zone="{ZONE}", instance_template=gpus.id, description="old")
"""
    )
    stack.up()
    for node in ("node", "queue"):
        gcloud(f"{NODE} update {node} --zone={ZONE} --update-labels=team=speech,added=1")
    gcloud(f"{GROUP} update flex --zone={ZONE} --description=new")
    assert stack.refresh().changes == {"update": 3}
    lines = re.findall(r"^ +([-+~] \w+ *: [^{]*?)$", stack.preview("--diff").text, re.MULTILINE)
    assert sorted(" ".join(line.split()) for line in lines if "pulumi" not in line) == [
        '~ description : "new" => "old"',
        *['~ team: "speech" => "vision"'] * 2,
    ]
