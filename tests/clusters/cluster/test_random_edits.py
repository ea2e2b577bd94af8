"""Any valid cluster can be reached from any other in one request, beside a pool that it must keep."""

import random

import pytest

from pulumi_hypercompute.emulator import Scenario
from tests.clusters.programs import (
    HOME,
    KINDS,
    LOGIN,
    NAME,
    assert_settled,
    lab,
    node_sets,
    partitions,
    pool,
    up,
)
from tests.support.checks import writes
from tests.support.engine import Engine
from tests.support.hosts import HOSTS

ACCOUNT = {"email": "slurm@demo.iam.gserviceaccount.com"}


def random_program(pick):
    def some(options, least=0):
        return pick.sample(options, pick.randint(least, len(options)))

    compute = {name: pick.choice(list(KINDS.values())) for name in some(["a", "b", "c"], 1)}
    extras = [("service_account", ACCOUNT), ("compute_instance", {"boot_disk": {"size_gb": 50}})]
    sets = [
        {"id": name, "compute_id": pick.choice(list(compute)), "static_node_count": pick.randint(0, 3)}
        | dict(some(extras))
        for name in some(["a", "b", "fifteenletters1"], 1)
    ]
    queues = [
        {"id": name, "node_set_ids": some([each["id"] for each in sets], 1)} for name in some(["p", "q"], 1)
    ]
    edits = {"compute_resources": compute, "slurm.node_sets": sets, "slurm.partitions": queues}
    edits["slurm.default_partition"] = queues[0]["id"]
    if bucket := pick.choice([None, "one", "two"]):
        edits["storage_resources.data"] = {"existing_bucket": {"bucket": bucket}}
        edits[f"{LOGIN}.storage_configs"] = [HOME, *some([{"id": "data", "local_mount": "/data"}])]
    return lab(edits)


def shape(cloud):
    """Each partition's nodes, without the ids that a swap changes."""
    cluster, sets = cloud.get(NAME), node_sets(cloud)

    def nodes(node_set):
        storage = [cluster["storageResources"][mount["id"]] for mount in node_set["storageConfigs"]]
        disk = node_set.get("computeInstance", {}).get("bootDisk")
        config = cluster["computeResources"][node_set["computeId"]]
        return repr((config, node_set.get("staticNodeCount"), node_set.get("serviceAccount"), storage, disk))

    queues = {name: sorted(nodes(sets[member]) for member in ids) for name, ids in partitions(cloud).items()}
    return (
        queues,
        sorted(map(nodes, sets.values())),
        len(cluster["computeResources"]),
        len(cluster["storageResources"]),
    )


@pytest.mark.parametrize("seed", range(2))
def test_an_edited_cluster_equals_one_made_afresh(start_cloud, seed):
    pick = random.Random(seed)
    edited, fresh = (Engine(start_cloud(Scenario.instant()), host=HOSTS[seed % 2]) for _ in range(2))
    guest = pool(name="guest", partition="p", node_set={"storage_configs": [HOME]})
    up(edited, random_program(pick))
    edited.up("ComputeResource", "guest", **guest)
    for _ in range(8):
        program = random_program(pick)
        edited.emulator.clear_requests()
        assert up(edited, program).op == "update"
        assert len(writes(edited.emulator)) == 1
        assert_settled(edited, program)
        edited.up("ComputeResource", "guest", **guest)  # It gives back a mount that it does not list.
        up(fresh, program)
        fresh.up("ComputeResource", "guest", **guest)
        assert shape(edited.emulator) == shape(fresh.emulator)
        fresh.destroy("lab")
        fresh.destroy()
