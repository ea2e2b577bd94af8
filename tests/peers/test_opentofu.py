"""OpenTofu with Google's provider on the emulator, and the way from it to this library."""

import pytest

from pulumi_hypercompute.emulator import Emulator, ManualClock
from tests.peers.intents import HOME
from tests.peers.meaning import MARK, meaning
from tests.support.checks import is_write
from tests.support.discovery import answer_problems
from tests.support.engine import Engine
from tests.support.tofu import IMAGE, Tofu, clusters, slices

pytestmark = pytest.mark.peers

GROUP = "projects/demo/zones/us-east5-b/instanceGroupManagers/slice0"
LAB = "projects/demo/locations/us-central1/clusters/lab0"


@pytest.fixture
def cloud():
    """Time passes with each of OpenTofu's calls, so it sees work under way and never waits long.

    Only the answers are held to the discovery documents, as the provider sends unset enums as "".
    """
    with Emulator(clock=ManualClock()) as emulator:
        emulator.on_exchange(
            lambda sent: emulator.advance(1) if "Terraform" in sent.headers.get("User-Agent", "") else None
        )
        yield emulator
    assert not [problem for sent in emulator.requests for problem in answer_problems(sent)]


def started(tmp_path, cloud, resources):
    tofu = Tofu(tmp_path, cloud.url, resources, poll_interval="100ms")
    tofu.apply()
    return tofu


def assert_plans_no_change(tofu):
    planned = tofu.plan()
    assert planned.returncode == 0, planned.stdout + planned.stderr


def test_a_slice(tmp_path, cloud):
    tofu = started(tmp_path, cloud, slices(wait=True))
    status = cloud.get(GROUP)["status"]
    assert status["appliedAcceleratorTopologies"][0]["state"] == "ACTIVE"
    assert status["currentInstanceStatuses"] == {"running": 4}
    assert_plans_no_change(tofu)
    tofu.write(slices(hosts=0))
    tofu.apply()
    assert cloud.get(GROUP)["targetSize"] == 0
    tofu.destroy()
    assert cloud.objects() == []


def test_a_cluster(tmp_path, cloud):
    tofu = started(tmp_path, cloud, clusters())
    assert not cloud.get(LAB).get("reconciling")
    assert_plans_no_change(tofu)
    tofu.write(clusters(nodes=3))
    tofu.apply()
    assert cloud.get(LAB)["orchestrator"]["slurm"]["nodeSets"][0]["staticNodeCount"] == "3"
    assert_plans_no_change(tofu)
    tofu.destroy()
    assert cloud.objects() == []


def test_we_adopt_what_it_made(tmp_path, cloud):
    started(tmp_path, cloud, slices(wait=True) + clusters())
    zone = {"zone": "us-central1-b"}
    program = {
        "WorkloadPolicy": {"name": "slice0", "region": "us-east5", "accelerator_topology": "4x4"},
        "InstanceTemplate": {
            "name": "slice0",
            "machine_type": "ct6e-standard-4t",
            "disks": [{"source_image": IMAGE}],
        },
        "InstanceGroup": {
            "name": "slice0",
            "zone": "us-east5-b",
            "instance_template": "slice0",
            "resource_policies": {"workload_policy": "slice0"},
        },
        "Cluster": {
            "name": "lab0",
            "region": "us-central1",
            "network_resources": {"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
            "storage_resources": {"home": {"existing_filestore": {"filestore": "home"}}},
            "compute_resources": {"gpu": {"new_spot_instances": zone | {"machine_type": "a4-highgpu-8g"}}},
            "slurm": {
                "login_nodes": zone | {"count": 1, "machine_type": "n2-standard-8", "storage_configs": HOME},
                "node_sets": [{"id": "gpu", "compute_id": "gpu", "static_node_count": 2}],
                "partitions": [{"id": "train", "node_set_ids": ["gpu"]}],
            },
        },
    }
    engine, seen = Engine(cloud), len(cloud.requests)
    for kind, arguments in program.items():
        engine.up(kind, kind, adopt=True, **arguments)
    group, cluster = filter(is_write, cloud.requests[seen:])
    assert list(group.body) == ["description"] and meaning(group)[MARK]
    assert meaning(cluster)["?updateMask"] == ["labels"] and meaning(cluster)[MARK]
    assert cloud.get(LAB)["labels"]["goog-terraform-provisioned"] == "true"
    engine.refresh()
    assert {engine.preview(kind, kind, **arguments).op for kind, arguments in program.items()} == {"same"}
    engine.destroy()
    assert cloud.objects() == []
