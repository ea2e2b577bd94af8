"""gcloud alone takes each kind of object through its life on the emulator."""

import pytest

from tests.peers.intents import CLUSTER, FLEX_GPUS, GROUP, NODE, POLICY, REQUESTS, TEMPLATE, TPU_HOSTS

pytestmark = pytest.mark.peers

ZONE = "--zone=us-east5-b"


def names(listed):
    return [each["name"].rpartition("/")[2] for each in listed]


def states(cloud):
    return {row.name.split("/", 4)[-1]: row.state for row in cloud.objects()}


def test_a_node(gcloud, cloud):
    made = gcloud(f"{NODE} create n {ZONE} --accelerator-type=v6e-8 --version=v2-alpha-tpuv6e --labels=a=1")
    assert (made["state"], made["acceleratorConfig"]["topology"]) == ("READY", "2x4")
    gcloud(f"{NODE} update n {ZONE} --update-labels=b=2 --remove-labels=a --add-tags=ssh")
    gcloud(f"{NODE} stop n {ZONE}")
    found = gcloud(f"{NODE} describe n {ZONE}")
    assert (found["state"], found["labels"], found["tags"]) == ("STOPPED", {"b": "2"}, ["ssh"])
    gcloud(f"{NODE} start n {ZONE}")
    assert [(each["id"], each["state"]) for each in gcloud(f"{NODE} list {ZONE}")] == [(made["id"], "READY")]
    gcloud(f"{NODE} delete n {ZONE}")
    assert cloud.objects() == []


def test_a_stockout_reaches_the_user(gcloud, cloud):
    cloud.stock_out("us-east5-b")
    error = gcloud.refused(f"{NODE} create n {ZONE} --accelerator-type=v6e-8 --version=v2-alpha-tpuv6e")
    assert "There is no more capacity in the zone" in error
    assert cloud.objects() == []


def test_a_queued_resource(gcloud, cloud):
    queue = "compute tpus queued-resources"
    cloud.stock_out("us-east5-b")
    gcloud(
        f"{queue} create q {ZONE} --accelerator-type=v6e-8 --runtime-version=v2-alpha-tpuv6e --node-count=2"
    )
    assert gcloud(f"{queue} describe q {ZONE}")["state"]["state"] == "WAITING_FOR_RESOURCES"
    cloud.restock("us-east5-b")
    cloud.advance(60)
    assert names(gcloud(f"{queue} list {ZONE}")) == ["q"]
    assert states(cloud) == {"queuedResources/q": "ACTIVE", "nodes/q-0": "READY", "nodes/q-1": "READY"}
    assert "not supported when state is ACTIVE" in gcloud.refused(f"{queue} delete q {ZONE}")
    gcloud(f"{queue} delete q {ZONE} --force")
    assert cloud.objects() == []


def test_a_slice(gcloud, cloud):
    region, within = "--region=us-east5", "projects/demo/regions/us-east5"
    gcloud(f"{POLICY} create workload-policy w {region} --type=HIGH_THROUGHPUT --accelerator-topology=4x4")
    gcloud(f"{TEMPLATE} create t --instance-template-region=us-east5 {TPU_HOSTS}")
    gcloud(
        f"{GROUP} create g {ZONE} --size=4 --target-size-policy-mode=bulk "
        f"--default-action-on-vm-failure=do-nothing --template={within}/instanceTemplates/t "
        f"--workload-policy={within}/resourcePolicies/w"
    )
    assert gcloud(f"{POLICY} describe w {region}")["workloadPolicy"]["acceleratorTopology"] == "4x4"
    assert gcloud(f"{TEMPLATE} describe t {region}")["properties"]["machineType"] == "ct6e-standard-4t"
    assert [names(gcloud(f"{kind} list")) for kind in (POLICY, TEMPLATE, GROUP)] == [["w"], ["t"], ["g"]]

    gcloud(f"{GROUP} update g {ZONE} --description=edited")
    (stopped,) = gcloud(f"{GROUP} resize g {ZONE} --size=0")
    assert (stopped["targetSize"], stopped["description"]) == (0, "edited")
    gcloud(f"{GROUP} resize g {ZONE} --size=4")
    status = gcloud(f"{GROUP} describe g {ZONE}")["status"]
    assert status["isStable"] and status["appliedAcceleratorTopologies"][0]["state"] == "ACTIVE"
    assert [vm["instanceStatus"] for vm in gcloud(f"{GROUP} list-instances g {ZONE}")] == ["RUNNING"] * 4

    assert "is already being used by" in gcloud.refused(f"{TEMPLATE} delete t {region}")
    for line in (f"{GROUP} delete g {ZONE}", f"{TEMPLATE} delete t {region}", f"{POLICY} delete w {region}"):
        gcloud(line)
    assert cloud.objects() == []


def test_a_regional_group_with_a_resize_request(gcloud, cloud):
    region = "--region=us-east5"
    gcloud(f"{TEMPLATE} create t {FLEX_GPUS}")
    gcloud(
        f"{GROUP} create g {region} --size=0 --template=t --default-action-on-vm-failure=do-nothing "
        "--target-distribution-shape=any-single-zone --instance-redistribution-type=none"
    )
    gcloud(f"{REQUESTS} create g {region} --resize-request=r --resize-by=2")
    assert [(each["name"], each["state"]) for each in gcloud(f"{REQUESTS} list g {region}")] == [
        ("r", "SUCCEEDED")
    ]
    gcloud(f"{GROUP} delete g {region}")
    assert [row.name for row in cloud.objects()] == ["projects/demo/global/instanceTemplates/t"]


def test_a_cluster(gcloud, cloud):
    where = "--location=us-central1"
    made = gcloud(f"{CLUSTER} create lab {where} --quickstart-cluster --create-network=name=lab")
    assert not made.get("reconciling") and made["orchestrator"]["slurm"]["loginNodes"]["instances"]
    gcloud(f"{CLUSTER} update lab {where} --description=edited --update-slurm-login-node=count=2")
    found = gcloud(f"{CLUSTER} describe lab {where}")
    assert (found["description"], found["computeResources"]) == ("edited", made["computeResources"])
    assert len(found["orchestrator"]["slurm"]["loginNodes"]["instances"]) == 2
    assert names(gcloud(f"{CLUSTER} list {where}")) == ["lab"]
    gcloud(f"{CLUSTER} delete lab {where}")
    assert cloud.objects() == []


def test_a_call_that_meets_the_fence_fails_the_test(gcloud, cloud):
    # Without its exemption, even the call to the emulator goes to the fence.
    gcloud.environment.update(no_proxy="", NO_PROXY="", CLOUDSDK_CORE_HTTP_TIMEOUT="5")
    with pytest.raises(AssertionError, match=r"gcloud tried to reach \['127.0.0.1'\]"):
        gcloud(f"{NODE} list {ZONE}")
    assert cloud.requests == []
