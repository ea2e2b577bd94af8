"""WorkerGroup with `target`, through the provider, against the emulator."""

import itertools
import json

import pytest

from pulumi_hypercompute.workers.shared import report as worker_report
from tests.support.checks import failure, writes

ZONE = "us-east5-b"


def node(engine, **more):
    return engine.up("TpuNode", "n", **{"name": "n", "zone": ZONE, "accelerator_type": "v6e-16", **more})


def request(engine, **more):
    arguments = {"name": "q", "zone": ZONE, "accelerator_type": "v5p-16", "node_count": 2}
    return engine.up("TpuQueuedResource", "q", **arguments, **more)


def group(engine, **where):
    template = engine.up("InstanceTemplate", "t", machine_type="ct6e-standard-4t")
    policy = engine.up("WorkloadPolicy", "p", region="us-east5", accelerator_topology="4x4")
    parts = {"instance_template": template.id, "resource_policies": {"workload_policy": policy.id}}
    return engine.up("InstanceGroup", "g", name="g", target_size=4, **parts, **where or {"zone": ZONE})


def regional_group(engine):
    return group(engine, region="us-east5")


def gate(engine, target, **arguments):
    engine.timeouts = {"create": 60, "update": 60}
    try:
        return engine.up("WorkerGroup", "gate", target=target.id, **arguments)
    finally:
        engine.timeouts = {}


def gate_failure(engine, target, **arguments):
    engine.emulator.clear_requests()
    message = failure(gate, engine, target, **arguments)
    assert writes(engine.emulator) == []
    return message


def ips(target):
    listed = target.outputs["worker_ips"]
    return [ip for each in listed for ip in ([each] if isinstance(each, str) else each)]


def report(beat, chips=4, token=None, kind="tpu"):
    held = [f"0000:00:0{slot}.0" for slot in range(chips)]
    fixed = {"format": 1, "token": worker_report.digest(token), "boot_id": "b007", "tpu": [], "gpu": []}
    return json.dumps({**fixed, "beat": beat, kind: held, "all": held})


@pytest.fixture
def beacons(cloud, monkeypatch):
    """The hosts that keep reporting while time passes, as {(node or group, worker): settings}."""
    running, beats, sleep = {}, itertools.count(), cloud.clock.sleep

    def sleep_and_report(seconds):
        sleep(seconds)
        for (name, worker), settings in running.items():
            cloud.set_guest_attribute(name, worker, "hypercompute/worker", report(next(beats), **settings))

    monkeypatch.setattr(cloud.clock, "sleep", sleep_and_report)
    return running


TARGETS = [
    (node, [("n", i) for i in range(4)]),
    (request, [(f"q-{s}", i) for s in (0, 1) for i in (0, 1)]),
    (group, [("g", i) for i in range(4)]),
]


@pytest.mark.parametrize("make", [make for make, _ in TARGETS] + [regional_group])
def test_the_cloud_probe_is_the_default_and_finds_the_hosts(engine, make):
    target = make(engine)
    outputs = gate(engine, target).outputs
    assert (outputs["probe"], outputs["worker_ips"], outputs["devices"]) == ("cloud", ips(target), [])
    assert len(ips(target)) == 4
    engine.refresh()
    assert gate(engine, target, probe="cloud").op == "same"


@pytest.mark.parametrize(("make", "hosts"), TARGETS)
def test_guest_attributes_pass_only_when_every_host_is_live_and_whole(engine, cloud, beacons, make, hosts):
    target = make(engine)
    beacons.update({hosts[0]: {"token": "old"}, hosts[1]: {"token": "new", "chips": 3}})
    cloud.set_guest_attribute(*hosts[2], "hypercompute/worker", report(7, token="new"))
    lines = gate_failure(engine, target, probe="guest-attributes", token="new").splitlines()[1:5]
    found = ["another deployment", "expected 4 TPU devices, found 3 TPU", "earlier boot", "no report"]
    for line, ip, words in zip(lines, ips(target), found, strict=True):
        assert f"({ip})" in line
        assert words in line
    reads = [sent for sent in cloud.requests if "getGuestAttributes" in sent.path]
    times = [sent.time for sent in reads if sent.path == reads[0].path]
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 12

    beacons.update({host: {"token": "new"} for host in hosts})
    devices = gate(engine, target, probe="guest-attributes", token="new").outputs["devices"]
    assert [(d["worker"], d["incarnation"]) for d in devices] == [(i // 4, "b007") for i in range(16)]


@pytest.mark.parametrize(("accelerator_type", "devices"), [("v3-8", 8), ("v5p-8", 4), ("v6e-8", 8)])
def test_the_tensorflow_probe_takes_address_and_count_from_the_target(
    engine, start_worker, accelerator_type, devices
):
    target = node(engine, accelerator_type=accelerator_type)
    worker = start_worker(devices=2, at=f"{ips(target)[0]}:0")
    text = gate_failure(engine, target, probe="tensorflow", port=worker.port)
    assert f"{worker.address}: expected {devices} TPU devices" in text
    assert (
        len(gate(engine, target, probe="tensorflow", port=worker.port, device_type="CPU").outputs["devices"])
        == 1
    )


@pytest.mark.parametrize(
    ("state", "health", "words"),
    [
        ("PREEMPTED", None, "failed the readiness check:\n  n: expected READY, found PREEMPTED"),
        ("REPAIRING", None, "after 1m00s:\n  n: expected READY, found REPAIRING"),
        (
            "READY",
            "UNHEALTHY_MAINTENANCE",
            "after 1m00s:\n  n: expected HEALTHY, found UNHEALTHY_MAINTENANCE",
        ),
    ],
)
def test_a_node_that_is_not_well_fails_and_is_left_alone(engine, cloud, state, health, words):
    target = node(engine)
    cloud.set_node_state("n", state, health)
    assert words in gate_failure(engine, target)
    assert list(engine.state) == ["n"]


def test_a_node_with_a_host_missing_fails(engine, cloud):
    target = node(engine)
    cloud.modify("n", {"networkEndpoints": cloud.get(target.id)["networkEndpoints"][:3]})
    assert "n: expected 4 hosts, found 3" in gate_failure(engine, target)


def test_hosts_with_several_interfaces_count_once(engine):
    target = node(engine, network_configs=[{"network": "a"}, {"network": "b"}])
    assert len(gate(engine, target).outputs["worker_ips"]) == 4


def test_a_missing_target_fails_at_once(engine, cloud):
    target = node(engine)
    cloud.remove("n")
    assert f"The target {target.id} does not exist" in gate_failure(engine, target)


def test_a_request_must_be_active_and_each_of_its_nodes_well(engine, cloud):
    cloud.stock_out(ZONE)
    target = request(engine, wait_until="queued")
    assert "q: expected ACTIVE, found WAITING_FOR_RESOURCES" in gate_failure(engine, target)
    cloud.restock(ZONE)
    assert len(gate(engine, target).outputs["worker_ips"]) == 4
    cloud.set_node_state("q-1", "READY", "TIMEOUT")
    assert "q-1: expected HEALTHY, found TIMEOUT" in gate_failure(engine, target, triggers={"again": "1"})
    cloud.preempt("q")
    assert "failed the readiness check:\n  q: expected ACTIVE, found SUSPEND" in gate_failure(
        engine, target, triggers={"a": "1"}
    )


def test_a_target_that_is_made_again_is_gated_again(engine, cloud):
    target = node(engine)
    gate(engine, target)
    cloud.remove("n")
    engine.refresh()
    assert node(engine).id == target.id
    assert gate(engine, target).op == "create"


def test_a_slice_is_judged_by_its_topology(engine, cloud):
    target = group(engine)
    cloud.set_topology_state("g", "REACTIVATING")
    text = gate_failure(engine, target)
    assert "after 1m00s:\n  g: expected a ready group, found REACTIVATING" in text
    assert all(vm["name"] in text for vm in target.outputs["instances"])
    cloud.set_topology_state("g", "ACTIVE_DEGRADED")
    assert "ACTIVE_DEGRADED" in gate(engine, target).text
    cloud.fail_slice("g")
    assert "failed the readiness check:\n  g: expected a ready group, found FAILED" in gate_failure(
        engine, target, triggers={"a": "1"}
    )


def test_a_stopped_slice_does_not_pass_for_having_no_bad_host(engine):
    assert "found a size of 0" in gate_failure(engine, group(engine, zone=ZONE, desired_state="stopped"))


def test_a_gpu_group_is_expected_to_hold_its_gpus(engine, beacons):
    image = {"source_image": "projects/demo/global/images/family/host"}
    template = engine.up("InstanceTemplate", "t", machine_type="a3-highgpu-8g", disks=[image])
    target = engine.up(
        "InstanceGroup", "g", name="g", zone=ZONE, instance_template=template.id, target_size=1
    )
    beacons["g", 0] = {"kind": "gpu", "chips": 7}
    assert "expected 8 GPU devices, found 7 GPU" in gate_failure(engine, target, probe="guest-attributes")
