"""Clusters through the real Pulumi CLI."""

import json

import pytest

from pulumi_hypercompute.emulator import Fault
from tests.clusters.programs import KINDS, NEW_HOME, ZONE, lab
from tests.support.checks import writes

pytestmark = pytest.mark.cli

TOKEN = "tok-5f1c9a7e-planted"
WITH_POOLS = """
import pulumi
import pulumi_hypercompute as hc

home = pulumi.Output.from_input("projects/demo/locations/us-central1-b/instances/home")
lab = hc.Cluster("lab", region="us-central1",
    network_resources={"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    storage_resources={"home": {"existing_filestore": {"filestore": home}}},
    compute_resources={"gpu": {"new_spot_instances": {"zone": "us-central1-b",
                                                      "machine_type": "a4-highgpu-8g"}}},
    slurm={"login_nodes": {"count": 1, "zone": "us-central1-b", "machine_type": "n2-standard-8",
                           "storage_configs": [{"id": "home", "local_mount": "/home"}]},
           "node_sets": [{"id": "gpu", "compute_id": "gpu", "static_node_count": 4}],
           "partitions": [{"id": "train", "node_set_ids": ["gpu"]}]})
for n in range(pulumi.Config().require_int("pools")):
    hc.ComputeResource(f"pool{n}", cluster=lab.id, node_set={"static_node_count": n + 1},
        partition="train" if n % 2 else None,
        config={"new_spot_instances": {"zone": "us-central1-b", "machine_type": "n2-standard-8"}})
pulumi.export("id", lab.id)
pulumi.export("login", lab.login_instances)
pulumi.export("count", lab.slurm.node_sets[0].static_node_count)
"""


def source(arguments):
    text = repr(arguments).replace("'SCRIPT'", f"pulumi.Output.secret('login --token {TOKEN}')")
    return f"import pulumi\nimport pulumi_hypercompute as hc\nlab = hc.Cluster('lab', **{text})\n"


def test_ten_pools_in_one_up_lose_no_edit(hypercompute_stack, hypercompute_emulator):
    cloud, stack = hypercompute_emulator, hypercompute_stack(WITH_POOLS, config={"pools": 10})
    assert stack.up("--parallel=16").changes == {"create": 12}
    outputs = stack.outputs()
    assert (len(outputs["login"]), outputs["count"]) == (1, 4)
    slurm = cloud.get(outputs["id"])["orchestrator"]["slurm"]
    assert sorted(int(each["staticNodeCount"]) for each in slurm["nodeSets"][1:]) == list(range(1, 11))
    assert sorted(len(each["nodeSetIds"]) for each in slurm["partitions"]) == [1, 1, 1, 1, 1, 6]
    assert [sent.status for sent in writes(cloud)] == [200] * 11, (
        "no write was refused, or had to be made again"
    )
    stack.preview("--refresh", "--expect-no-changes")
    stack.set_config("pools", 0)
    assert stack.up("--parallel=16").changes == {"delete": 10}
    cluster = cloud.get(outputs["id"])
    assert (list(cluster["computeResources"]), len(cluster["labels"])) == (["gpu"], 2)
    assert cluster["orchestrator"]["slurm"]["partitions"] == [{"id": "train", "nodeSetIds": ["gpu"]}]


def test_what_the_cli_says_about_lost_data_and_nodes(hypercompute_stack, hypercompute_emulator):
    storage = {
        "storage_resources.home": NEW_HOME,
        "storage_resources.out": {"new_bucket": {"bucket": "results"}},
    }
    stack = hypercompute_stack(source(lab(storage)))
    stack.up()

    def refusal(result):
        assert result.returncode and "Traceback" not in result.text
        return " ".join(result.text.split())

    assert (
        "The cluster cannot be deleted, as that would erase the Filestore instance lab-home "
        "and the bucket results. Google cannot detach storage that a cluster created, "
        "so first copy what you need elsewhere. "
        "To erase it, set allow_data_loss=True in a `pulumi up` of its own"
    ) in refusal(stack.destroy(check=False))
    stack.write(source(lab(storage | {"name": "lab2"})))
    assert 'would be replaced (name: "lab" => "lab2"). The cluster cannot be deleted' in refusal(
        stack.preview(check=False)
    )
    stack.write(source(lab({"storage_resources.home": NEW_HOME})))
    assert "storage_resources.out: this edit would delete the bucket results" in refusal(
        stack.preview(check=False)
    )
    assert len(writes(hypercompute_emulator)) == 1

    edits = {"compute_resources.gpu": KINDS["reserved"], "slurm.node_sets.1.static_node_count": 3}
    stack.write(source(lab(storage | edits)))
    shown = stack.preview("--diff")
    assert shown.changes == {"update": 1}
    assert "is swapped (spot a4-highgpu-8g -> reserved a4-block)." in shown.text
    assert "static_node_count: 2 => 3" in shown.text


def test_a_secret_script_stays_secret(hypercompute_stack, hypercompute_emulator):
    cloud = hypercompute_emulator
    scripts = {
        "slurm.login_nodes.startup_script": "SCRIPT",
        "slurm.node_sets.0.compute_instance": {"startup_script": "SCRIPT"},
        "slurm.prolog_bash_scripts": ["SCRIPT"],
    }
    pool = f"""hc.ComputeResource("more", cluster=lab.id, config={KINDS["spot"]},
        node_set={{"compute_instance": {{"startup_script": pulumi.Output.secret("pool {TOKEN}")}}}})"""
    stack = hypercompute_stack(source(lab(scripts)) + pool)
    said = [stack.up("--diff").text]
    stack.write(source(lab(scripts | {"compute_resources.gpu": KINDS["reserved"]})) + pool)
    cloud.inject(Fault("bad-request", "PATCH", message=f"Cannot run 'login --token {TOKEN}' in {ZONE}"))
    said += [stack.up("--diff", "--refresh", check=False).text]
    assert "Cannot run '[secret]'" in said[-1]
    assert json.dumps(cloud.get(cloud.objects()[0].name)).count(TOKEN) == 4
    assert TOKEN not in "".join(said)
    saved = [path for path in (stack.folder / ".hypercompute").rglob("*.json*") if path.is_file()]
    assert saved
    assert [path for path in saved if TOKEN.encode() in path.read_bytes()] == []
