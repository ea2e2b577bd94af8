import pytest

from tests.emulator.client import CLUSTERS, ZONE, changed, cluster, machines

CREATE = f"{CLUSTERS}?clusterId=lab"
LAB = f"{CLUSTERS}/lab"
SWAP = f"{LAB}?updateMask=compute_resources,orchestrator.slurm.nodeSets,orchestrator.slurm.partitions"
SLURM = "orchestrator.slurm"
HOME = "storageResources.home.config.newFilestore"


@pytest.fixture
def lab(cloud):
    cloud.run("POST", CREATE, cluster())
    return cloud


def test_a_cluster_is_made_step_by_step(cloud):
    operation = cloud.ok("POST", CREATE, cluster())
    assert "progress" not in operation["metadata"]
    assert (operation["metadata"]["verb"], cloud.states()) == ("update", {"lab": "CREATING"})
    cloud.advance(2)
    steps = cloud.poll(operation)["metadata"]["progress"]["steps"]
    assert [step["state"] for step in steps] == ["DONE"] * 2 + ["IN_PROGRESS"] + ["WAITING"] * 4
    assert cloud.read(LAB)["reconciling"] is True
    assert "unable to queue" in cloud.refused("PATCH", f"{LAB}?updateMask=labels", {}, 409)
    cloud.advance(4)
    read = cloud.read(LAB)
    assert "reconciling" not in read
    assert read["orchestrator"]["slurm"]["loginNodes"]["instances"][0]["instance"].endswith("/lab-login-001")
    assert read["storageResources"]["home"]["filestore"]["filestore"].endswith("/lab-home")
    cloud.ok("DELETE", LAB)
    assert cloud.timeline("lab", 3) == ["DELETING", None]


def test_what_was_read_can_be_sent_back(lab):
    before = lab.read(LAB)
    after = lab.run("PATCH", f"{LAB}?updateMask=computeResources,storageResources,orchestrator", before)[
        "response"
    ]
    assert {key for key in before if before[key] != after[key]} == {"updateTime"}


def test_zero_counts_are_left_out_and_server_defaults_can_be_turned_off(cloud):
    filled = cloud.run("POST", CREATE, cluster(nodes=0))["response"]["orchestrator"]["slurm"]
    assert "staticNodeCount" not in filled["nodeSets"][0]
    assert filled["loginNodes"]["labels"]
    cloud.scenario.cluster_fills_defaults = False
    bare = cloud.run("POST", f"{CREATE}2", cluster("lab2"))["response"]["orchestrator"]["slurm"]
    assert set(filled) - set(bare) == {"prologBashScripts", "epilogBashScripts"}


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("networkResources", {}, "exactly one entry"),
        ("computeResources.gpu.config.newOnDemandInstances", {}, "exactly one kind"),
        ("computeResources.gpu.config.newSpotInstances.zone", "us-east5-a", "the same"),
        ("computeResources.gpu.config.newSpotInstances.zone", "us-west1-a", "zone of us-east5"),
        ("computeResources.gpu", machines("newFlexStartInstances", maxDuration="5s"), "10 minutes"),
        ("computeResources.gpu", {"config": {"newReservedInstances": {"reservation": "r"}}}, "must match"),
        ("computeResources.gpu", machines("newOnDemandInstances"), "as STANDARD, which is not offered"),
        (f"{HOME}.fileShares.0.capacityGb", "1100", "multiple of 256"),
        (f"{HOME}.fileShares.0.capacityGb", "10496", "multiple of 2560"),
        (f"{HOME}.description", "d" * 2049, "over 2048 characters"),
        (f"{HOME}.filestore", f"projects/demo/locations/{ZONE}/instances/{'h' * 64}", "over 63 characters"),
        pytest.param(f"{SLURM}.loginNodes.startupScript", "#" * 262145, "256 KB", id="long script"),
        (f"{SLURM}.nodeSets.0.computeId", "nosuch", "does not exist"),
        (f"{SLURM}.nodeSets.0.id", "gpu-a", "must match"),
        (f"{SLURM}.partitions.0.nodeSetIds", ["nosuch"], "existing node sets"),
        (f"{SLURM}.defaultPartition", "nosuch", "must name a partition"),
        (f"{SLURM}.loginNodes.storageConfigs.0.localMount", "home", "absolute"),
        (f"{SLURM}.loginNodes.networkTags", ["t"], "Unknown name"),
    ],
)
def test_a_bad_cluster_is_refused(cloud, path, value, words):
    assert words in cloud.refused("POST", CREATE, changed(cluster(), path, value))


def test_an_id_has_at_most_ten_characters_and_no_hyphen(cloud):
    for suffix in ("-1", "45678901"):
        assert "clusterId" in cloud.refused("POST", CREATE + suffix, cluster())
    cloud.ok("POST", f"{CREATE}4567890", cluster())


def test_another_kind_of_compute_needs_a_new_key_and_a_new_node_set(lab):
    on_demand = machines("newOnDemandInstances", "n2-standard-8")
    assert "immutable" in lab.refused("PATCH", SWAP, cluster(computeResources={"gpu": on_demand}))
    body = cluster(computeResources={"gpu2": on_demand})
    assert "does not exist" in lab.refused("PATCH", SWAP, body)
    body = changed(body, f"{SLURM}.nodeSets.0.computeId", "gpu2")
    assert "same consumption option" in lab.refused("PATCH", SWAP, body)
    body = changed(
        changed(body, f"{SLURM}.nodeSets.0.id", "gpu2"), f"{SLURM}.partitions.0.nodeSetIds", ["gpu2"]
    )
    assert lab.run("PATCH", SWAP, body)["response"]["computeResources"] == {"gpu2": on_demand}


@pytest.mark.parametrize("mask", ["", "*", "computeResources.gpu", "name"])
def test_a_mask_names_whole_fields(lab, mask):
    assert "update mask" in lab.refused("PATCH", f"{LAB}?updateMask={mask}", cluster())


def test_home_can_be_neither_moved_nor_removed(lab):
    path, mounts = f"{LAB}?updateMask=orchestrator,storageResources", f"{SLURM}.loginNodes.storageConfigs"
    assert "/home" in lab.refused("PATCH", path, changed(cluster(), f"{mounts}.0.localMount", "/shared"))
    bare = changed(
        changed(cluster(storageResources={}), mounts, []), f"{SLURM}.nodeSets.0.storageConfigs", []
    )
    assert "/home" in lab.refused("PATCH", path, bare)


@pytest.mark.parametrize(("readable", "left"), [(False, {}), (True, {"lab": "FAILED"})])
def test_a_failed_create_may_leave_the_cluster_readable(cloud, readable, left):
    cloud.scenario.failed_cluster_readable = readable
    cloud.stock_out(ZONE)
    assert "ZONE_RESOURCE_POOL_EXHAUSTED" in cloud.run("POST", CREATE, cluster())["error"]["message"]
    assert cloud.states() == left


def test_growth_past_the_quota_fails_and_changes_nothing(lab):
    lab.set_quota(ZONE, 16)
    before = lab.read(LAB)
    assert "QUOTA_EXCEEDED" in lab.run("PATCH", SWAP, cluster(nodes=3))["error"]["message"]
    assert lab.read(LAB) == before
    lab.stock_out(ZONE)
    assert "response" in lab.run("PATCH", SWAP, cluster(nodes=1))


def test_two_clusters_cannot_make_the_same_network(lab):
    assert "already exists" in lab.run("POST", f"{CREATE}2", cluster())["error"]["message"]
    lab.run("DELETE", LAB)
    assert "response" in lab.run("POST", f"{CREATE}2", cluster())


def test_beta_fields_are_hidden_from_v1_which_cannot_send_their_entry_back(cloud):
    tagged = {"gpu": machines(networkTags=["t"])}
    cloud.run("POST", CREATE.replace("/v1/", "/v1beta/"), cluster(computeResources=tagged))
    assert cloud.read(LAB)["computeResources"] == {"gpu": machines()}
    assert "immutable" in cloud.refused("PATCH", SWAP, cloud.read(LAB))
    assert cloud.read(LAB.replace("/v1/", "/v1beta/"))["computeResources"] == tagged


def test_an_unknown_field_must_be_sent_back(lab):
    lab.modify("lab", {"computeResources": {"gpu": {"config": {"newSpotInstances": {"turbo": "ON"}}}}})
    assert "immutable" in lab.refused("PATCH", SWAP, cluster())
    lab.ok("PATCH", SWAP, lab.read(LAB))
    assert len(lab.problems) == 2
    assert all(problem.endswith("turbo: no such field") for problem in lab.problems)
    lab.problems.clear()


def test_clusters_and_their_operations_are_listed(lab):
    assert "us-east5" in [each["locationId"] for each in lab.read("/v1/projects/demo/locations")["locations"]]
    assert len(lab.read(CLUSTERS.replace("us-east5", "-"))["clusters"]) == 1
    (operation,) = lab.read(CLUSTERS.replace("clusters", "operations"))["operations"]
    assert operation["metadata"]["target"] == LAB.removeprefix("/v1/")
