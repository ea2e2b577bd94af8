"""Changes in place: swaps, sizes, and what is sent back untouched."""

import itertools
import json

import pytest

from pulumi_hypercompute.clusters.shared.ids import KEYS, NODE_SETS
from tests.clusters.programs import (
    CPU,
    GPU_SET,
    HOME,
    KINDS,
    LOGIN,
    NAME,
    assert_settled,
    by_hand,
    edit,
    lab,
    node_sets,
    partitions,
    preview,
    slurm,
    up,
)
from tests.support.checks import writes
from tests.support.engine import Engine, Failed

API_KINDS = {
    "on-demand": "newOnDemandInstances",
    "spot": "newSpotInstances",
    "reserved": "newReservedInstances",
    "flex-start": "newFlexStartInstances",
}
DATA = {"id": "data", "local_mount": "/data"}


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(KINDS, 2)))
def test_a_change_of_kind_swaps_that_compute_resource_only(engine, cloud, old, new):
    up(engine, lab({"compute_resources.gpu": KINDS[old]}))
    before, cpu = cloud.get(NAME), node_sets(cloud)["cpu"]
    program = lab({"compute_resources.gpu": KINDS[new]})
    step = up(engine, program)

    assert step.op == "update"
    assert f'Node set "gpu" gets new nodes, as compute resource "gpu" is swapped ({old} ' in step.text
    assert "The change deletes 4 nodes of node set gpu; jobs there end." in step.text
    assert '"cpu"' not in step.text
    assert [sent.method for sent in writes(cloud)] == ["POST", "PATCH"]
    after = cloud.get(NAME)
    (key,), (set_id,) = set(after["computeResources"]) - {"cpu"}, set(node_sets(cloud)) - {"cpu"}
    assert list(after["computeResources"][key]["config"]) == [API_KINDS[new]]
    assert (node_sets(cloud)[set_id]["computeId"], node_sets(cloud)[set_id]["staticNodeCount"]) == (key, "4")
    assert partitions(cloud) == {"train": [set_id], "all": [set_id, "cpu"]}
    assert (after["uid"], node_sets(cloud)["cpu"]) == (before["uid"], cpu)
    assert after["computeResources"]["cpu"] == before["computeResources"]["cpu"]
    assert_settled(engine, program)
    assert key not in json.dumps(engine.outputs("lab"))
    assert set_id not in json.dumps(engine.outputs("lab"))


def test_a_swap_within_one_kind_keeps_the_node_set_id(engine, cloud):
    up(engine, lab())
    for machine_type in ("a3-ultragpu-8g", "a3-megagpu-8g", "a4-highgpu-8g"):
        program = lab({"compute_resources.gpu.new_spot_instances.machine_type": machine_type})
        up(engine, program)
        entry = cloud.get(NAME)["computeResources"][node_sets(cloud)["gpu"]["computeId"]]
        assert entry["config"]["newSpotInstances"]["machineType"] == machine_type
        assert writes(cloud)[-1].query["updateMask"] == "computeResources,orchestrator.slurm.nodeSets"
    assert_settled(engine, program)


def test_aliases_never_change():
    assert (KEYS.alias("gpu"), NODE_SETS.alias("gpu")) == ("gpu-ed5d", "gpued5d")


@pytest.mark.parametrize("name", ["gpu", "fifteenletters1"])
def test_the_live_cluster_alone_tells_the_names_behind_a_swap(engine, cloud, name):
    named = {
        f"{GPU_SET}.id": name,
        "slurm.partitions.0.node_set_ids": [name],
        "slurm.partitions.1.node_set_ids.0": name,
    }
    up(engine, lab(named))
    swapped = lab(named | {"compute_resources.gpu": KINDS["reserved"]})
    up(engine, swapped)
    assert name not in node_sets(cloud)
    got = engine.get("Cluster", NAME)
    assert [(each["id"], each["compute_id"]) for each in got["slurm"]["node_sets"]] == [
        (name, "gpu"),
        ("cpu", "cpu"),
    ]
    stateless = Engine(cloud)
    up(stateless, swapped)
    assert writes(cloud)[-1].query["updateMask"] == "labels"
    dropped = {"compute_resources.gpu": None, GPU_SET: None, "slurm.default_partition": None}
    program = lab(dropped | {"slurm.partitions": [{"id": "all", "node_set_ids": ["cpu"]}]})
    text = up(stateless, program).text
    assert f"deletes 4 nodes of node set {name}" in text
    assert "may remove partition train" in text
    assert list(cloud.get(NAME)["computeResources"]) == list(node_sets(cloud)) == ["cpu"]
    assert partitions(cloud) == {"all": ["cpu"]}
    assert_settled(stateless, program)


def test_a_larger_count_is_shown_applied_and_read_back(start_cloud):
    engine = Engine(cloud := start_cloud())
    up(engine, lab({f"{GPU_SET}.static_node_count": 14}))
    before, larger = cloud.get(NAME), lab({f"{GPU_SET}.static_node_count": 16})
    assert (
        preview(engine, larger).text
        == 'Node set "gpu": static_node_count 14 -> 16. Running nodes are not disturbed.'
    )
    step = up(engine, larger)
    assert "update nodeset" in step.text
    assert writes(cloud)[-1].query["updateMask"] == "orchestrator.slurm.nodeSets"
    assert cloud.requests[-1].path == f"/v1/{NAME}"
    expected = edit(before, {"orchestrator.slurm.nodeSets.0.staticNodeCount": "16", "updateTime": None})
    assert edit(cloud.get(NAME), {"updateTime": None}) == expected
    assert step.outputs["slurm"]["node_sets"][0]["static_node_count"] == 16
    assert "deletes 12 nodes of node set gpu" in preview(engine, lab()).text


@pytest.mark.parametrize("fills", [True, False])
def test_every_field_can_be_set_and_dropped_again(engine, cloud, fills):
    cloud.scenario.cluster_fills_defaults = fills
    machine = {
        "startup_script": "echo hi\n",
        "labels": {"role": "x"},
        "boot_disk": {"type": "pd-ssd", "size_gb": 200},
    }
    account = {"email": "slurm@demo.iam.gserviceaccount.com", "scopes": ["cloud-platform"]}
    login = {"count": 2, "enable_os_login": True, "enable_public_ips": True, "service_account": account}
    full = lab(
        {
            "description": "The lab",
            "labels": {"team": "a"},
            "storage_resources.data": {"existing_bucket": {"bucket": "gs://corpus"}},
            LOGIN: CPU | machine | login | {"storage_configs": [HOME, DATA]},
            f"{GPU_SET}.compute_instance": machine,
            f"{GPU_SET}.service_account": account,
            f"{GPU_SET}.max_dynamic_node_count": 3,
            "slurm.default_partition": "all",
            "slurm.prolog_bash_scripts": ["echo before"],
            "slurm.epilog_bash_scripts": ["#!/bin/bash\nexit 0\n"],
        }
    )
    up(engine, lab())
    plain = cloud.get(NAME)
    step = up(engine, full)
    assert "restarts the login nodes" in step.text
    assert 'Node set "gpu" gets new nodes, as its service_account changes' in step.text
    assert [len(each["storageConfigs"]) for each in node_sets(cloud).values()] == [2, 2]
    assert len(step.outputs["login_instances"]) == 2
    assert step.outputs["storage"]["data"] == "corpus"
    assert_settled(engine, full)
    up(engine, lab())
    assert_settled(engine, lab())
    volatile = {"updateTime": None} | ({"orchestrator.slurm.loginNodes.labels": None} if fills else {})
    assert edit(cloud.get(NAME), volatile) == edit(plain, volatile)


def test_a_node_set_can_stop_following_the_login_nodes_mounts(engine, cloud):
    shared = {
        "storage_resources.data": {"existing_bucket": {"bucket": "corpus"}},
        f"{LOGIN}.storage_configs": [HOME, DATA],
    }
    up(engine, lab(shared))
    own = lab(shared | {f"slurm.node_sets.{n}.storage_configs": [HOME] for n in (0, 1)})
    for program, count in ((own, 1), (lab(shared), 2)):
        up(engine, program)
        assert [len(each["storageConfigs"]) for each in node_sets(cloud).values()] == [count, count]
        assert_settled(engine, program)
    with pytest.raises(Failed, match='cannot move "data" from /data to /data2'):
        preview(engine, lab(shared | {f"{LOGIN}.storage_configs.1.local_mount": "/data2"}))


def test_slurm_can_be_added_later(engine, cloud):
    up(engine, lab({"slurm": None}))
    assert up(engine, lab()).op == "update"
    assert list(node_sets(cloud)) == ["gpu", "cpu"]
    assert_settled(engine, lab())
    assert preview(engine, lab({"slurm": None})).op == "replace"


def test_drift_is_shown_by_a_refresh_and_undone(engine, cloud):
    up(engine, lab())
    gpu = node_sets(cloud)["gpu"] | {"staticNodeCount": "1"}
    by_hand(cloud, nodeSets=[gpu], partitions=[{"id": "train", "nodeSetIds": ["gpu"]}])
    engine.refresh()
    assert "1 -> 4" in up(engine, lab()).text
    assert partitions(cloud) == {"train": ["gpu"], "all": ["gpu", "cpu"]}
    assert_settled(engine, lab())


def test_what_others_added_or_we_do_not_know_goes_back_untouched(engine, cloud):
    cloud.scenario.cluster_fills_defaults = False
    up(engine, lab())
    entry = {
        "config": {"newOnDemandInstances": {"zone": CPU["zone"], "machineType": "n2-standard-2", "novel": 1}}
    }
    theirs = {"id": "theirs", "computeId": "theirs", "staticNodeCount": "1", "novel": {"a": "b"}}
    cloud.modify(NAME, {"labels": {"audit": "yes"}, "computeResources": {"theirs": entry}})
    by_hand(
        cloud,
        nodeSets=[*(each | {"novel": True} for each in node_sets(cloud).values()), theirs],
        partitions=[
            {"id": "train", "nodeSetIds": ["gpu", "theirs"], "novel": 2},
            slurm(cloud)["partitions"][1],
        ],
    )
    assert_settled(engine, lab())
    program = lab({"compute_resources.gpu": KINDS["reserved"], "labels": {"team": "a"}})
    assert 'Node set "theirs" (1 static node) is not in the program' in up(engine, program).text
    assert cloud.get(NAME)["computeResources"]["theirs"] == entry
    assert cloud.get(NAME)["labels"]["audit"] == "yes"
    swapped, _, kept = node_sets(cloud).values()
    assert (kept, swapped["novel"]) == (theirs, True)
    assert slurm(cloud)["partitions"][0] == {
        "id": "train",
        "nodeSetIds": [swapped["id"], "theirs"],
        "novel": 2,
    }
    assert_settled(engine, program)

    by_hand(cloud, nodeSets=[swapped, node_sets(cloud)["cpu"], theirs | {"computeId": "cpu"}])
    with pytest.raises(Failed, match='Node set "theirs" uses compute resource "cpu"'):
        up(engine, edit(program, {"compute_resources.cpu": KINDS["spot"]}))
    cloud.clear_requests()  # The planted fields are in no discovery document.


def test_an_adoption_that_would_cost_nodes_is_refused(engine, cloud):
    up(engine, lab())
    other = Engine(cloud, stack="other")
    with pytest.raises(Failed, match=r"cannot be adopted.*\n.*deletes 4 nodes of node set gpu"):
        up(other, lab({"adopt": True, "compute_resources.gpu": KINDS["reserved"]}))
    assert (len(writes(cloud)), other.state) == (1, {})
    up(other, lab({"adopt": True, f"{GPU_SET}.static_node_count": 5}))
    assert node_sets(cloud)["gpu"]["staticNodeCount"] == "5"
