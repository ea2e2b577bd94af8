"""WorkerGroup with `hosts`, through the provider, against small gRPC servers."""

import pytest

from tests.support.checks import failure
from tests.support.engine import UNKNOWN, Failed
from tests.workers.servers import Leader, dead_port, ssh_port

NODE = "projects/demo/locations/us-east5-b/nodes/n"


def gate(engine, *workers, **arguments):
    return engine.up("WorkerGroup", "gate", hosts=[getattr(w, "address", w) for w in workers], **arguments)


def test_it_probes_on_create_and_update_and_at_no_other_time(engine, cloud, start_worker):
    worker = start_worker()
    engine.preview("WorkerGroup", "gate", hosts=[worker.address])
    assert worker.calls == 0
    gate(engine, worker)
    assert worker.calls == 2
    engine.refresh()
    assert gate(engine, f" GRPC://{worker.address}").op == "same"
    assert engine.preview("WorkerGroup", "gate", hosts=UNKNOWN).op == "update"
    assert worker.calls == 2
    assert gate(engine, worker, triggers={"run": 2}).op == "update"
    engine.destroy()
    assert (worker.calls, worker.joins, cloud.requests) == (4, [], [])


def test_the_device_attributes_are_outputs(engine, start_worker):
    first, second = start_worker(devices=1), start_worker(devices=1)
    devices = gate(engine, first, "127.0.0.1", port=second.port, device_type="tpu", devices_per_host="1")
    for index, device in enumerate(devices.outputs["devices"]):
        assert int(device.pop("incarnation")) >= 2**63
        name = f"/job:worker/replica:0/task:{index}/device:TPU:0"
        assert device == {"worker": index, "name": name, "device_type": "TPU", "memory_limit": 16 << 30}
    assert index == 1


def test_it_waits_for_a_worker_that_gets_its_devices_late(engine, start_worker):
    worker = start_worker(devices=0)
    answer = worker.status

    def late(context):
        if worker.calls == 5:
            worker.count = 4
            worker.restart()
        return answer(context)

    worker.status = late
    step = gate(engine, worker, devices_per_host=4)
    assert f"waiting for {worker.address}: expected 4 TPU devices, found 1 CPU" in step.text
    assert worker.calls == 6


def test_a_timeout_names_each_bad_host_and_no_good_one(engine, cloud, start_worker):
    good, short = start_worker(), start_worker(devices=3)
    engine.timeouts["create"] = 20
    began = cloud.clock.now()
    with dead_port() as dead, ssh_port() as ssh:
        text = failure(gate, engine, good, short, dead, ssh, devices_per_host=4)
    assert text.splitlines()[1:4] == [
        f"  {short.address}: expected 4 TPU devices, found 1 CPU, 3 TPU, 1 TPU_SYSTEM",
        f"  {dead}: expected 4 TPU devices, found nothing listening (connection refused)",
        f"  {ssh}: expected 4 TPU devices, found a port that does not speak gRPC",
    ]
    assert f"{good.address}:" not in text
    assert "not ready after 20s" in text
    assert "custom_timeouts" in text
    assert cloud.clock.now() - began == pytest.approx(20, abs=0.01)
    assert not engine.state


def test_a_frozen_host_cannot_hold_the_readiness_check_past_its_timeout(engine, start_worker):
    worker = start_worker()
    worker.freeze()
    engine.timeouts["create"] = 1
    assert f"{worker.address}: expected TPU devices, found no answer (frozen" in failure(gate, engine, worker)


def test_a_permanent_problem_fails_without_waiting(engine, cloud, start_worker):
    good, stub, garbled = start_worker(), start_worker(methods=False), start_worker()
    garbled.status = lambda context: b"\xff"
    began = cloud.clock.now()
    text = failure(gate, engine, good, stub, garbled)
    assert f"{stub.address}: expected TPU devices, found a server that is no TensorFlow worker" in text
    assert f"{garbled.address}: expected TPU devices, found a garbled answer" in text
    assert f"{good.address}:" not in text
    assert cloud.clock.now() == began


def test_a_failed_update_is_tried_again_and_a_restart_is_reported(engine, start_worker):
    steady, worker = start_worker(), start_worker()
    gate(engine, steady, worker)
    answer, worker.status = worker.status, lambda context: b""
    failure(gate, engine, steady, worker, devices_per_host=4)
    worker.status = answer
    worker.restart()
    step = gate(engine, steady, worker, devices_per_host=4)
    assert step.op == "update"
    assert "These workers restarted or were replaced since the last check: 1." in step.text


def test_a_group_is_formed_once_and_only_after_the_status_passes(engine, start_worker):
    workers = [start_worker(), start_worker()]
    engine.timeouts["create"] = 20
    failure(gate, engine, *workers, devices_per_host=8, complete_group=True)
    assert not workers[0].leader.groups
    gate(engine, *workers, complete_group=True)
    engine.refresh()
    assert [len(members) for members in workers[0].leader.groups.values()] == [8]


def test_a_group_is_refused_on_a_pod(engine, start_worker):
    text = failure(gate, engine, start_worker(task=0), start_worker(task=0), complete_group=True)
    assert "cannot work where hosts share a task name" in text


def test_a_group_that_does_not_form_is_not_tried_again(engine, start_worker, monkeypatch):
    monkeypatch.setattr("pulumi_hypercompute.workers.group.lifecycle._GROUP_SECONDS", 0.5)
    workers = [start_worker(leader=Leader()), start_worker(leader=Leader())]
    assert "collective_group_leader" in failure(gate, engine, *workers, complete_group=True)
    assert len(workers[0].leader.groups) <= 1


def test_secret_addresses_reach_no_other_output_and_no_error(engine, start_worker):
    worker = start_worker()
    engine.secrets = ["hosts"]
    outputs = gate(engine, worker).outputs
    assert "127.0.0.1" not in str({**outputs, "hosts": None})
    worker.status = lambda context: b""
    assert "127.0.0.1" not in failure(gate, engine, worker, devices_per_host=4) + engine.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "give hosts (addresses, such as node.worker_ips) or target"),
        ({"hosts": []}, "hosts = []: there is no worker to check"),
        ({"hosts": "a"}, "give a list"),
        ({"hosts": [["a", "b"]]}, "say target=request.id"),
        ({"hosts": ["a", "b:99999"]}, 'hosts.1 = "b:99999": give "host" or "host:port"'),
        ({"hosts": ["a", UNKNOWN, "A:8470"]}, 'hosts = "A:8470": the address is listed 2 times'),
        ({"hosts": ["a", "a:9"], "port": 9}, "the address is listed 2 times"),
        ({"hosts": ["a"], "target": NODE}, "target and hosts exclude each other"),
        ({"hosts": UNKNOWN, "probe": "guest_attributes"}, "give target instead of hosts"),
        ({"hosts": ["a"], "probe": "cloud"}, "give target instead of hosts"),
        ({"hosts": ["a"], "probe": "tensorflw"}, 'did you mean "tensorflow"?'),
        ({"hosts": ["a"], "devices_per_host": 0}, "from 1 to 1024"),
        ({"hosts": ["a"], "group_key": 1}, "would break the job"),
        ({"hosts": ["a"], "token": "x"}, 'set probe="guest-attributes"'),
        ({"target": "train"}, "give the id of a TPU node"),
        ({"target": f"{NODE}/../other"}, "give the id of a TPU node"),
        ({"target": UNKNOWN, "complete_group": True}, 'set probe="tensorflow"'),
        ({"target": NODE, "devices_per_host": 4}, 'the "cloud" probe cannot use devices_per_host'),
        ({"target": NODE, "probe": "guest-attributes", "device_type": "CPU"}, 'only "TPU" and "GPU"'),
    ],
)
def test_preview_refuses_what_cannot_work(engine, arguments, words):
    with pytest.raises(Failed) as failed:
        engine.preview("WorkerGroup", "gate", **arguments)
    assert words in str(failed.value)
    assert len(str(failed.value).splitlines()) == 1


def test_any_argument_may_be_unknown_in_preview(engine):
    known = {
        "hosts": ["a", "b"],
        "probe": "tensorflow",
        "device_type": "GPU",
        "devices_per_host": 8,
        "port": 1,
    }
    for name in [*known, "complete_group", "triggers"]:
        assert engine.preview("WorkerGroup", "gate", **known | {name: UNKNOWN}).op == "create"
