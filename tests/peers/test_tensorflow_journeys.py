"""From `pulumi up` to real TensorFlow and JAX processes, on the addresses of an emulated node's workers."""

import pytest

from tests.peers.frameworks import Frameworks, free_ports

pytestmark = [pytest.mark.peers, pytest.mark.cli]

PROGRAM = """
import pulumi
import pulumi_hypercompute as hc

config = pulumi.Config()
node = hc.TpuNode("n", zone="us-east5-a", accelerator_type="v5p-16")
launch = hc.LaunchSettings(node)
pulumi.export("hosts", launch.hosts)
if port := config.get_int("port"):
    pulumi.export("tensorflow", launch.tensorflow(port=port))
    pulumi.export("jax", launch.jax(port=port))
    pulumi.export("jax_arguments", launch.jax_arguments(port=port))
if config.get_bool("gate"):
    gate = hc.WorkerGroup(
        "gate", target=node.id, probe="tensorflow", port=port, device_type="CPU", complete_group=True
    )
    pulumi.export("devices", gate.devices)
"""


@pytest.fixture
def stack(hypercompute_stack):
    stack = hypercompute_stack(PROGRAM)
    stack.up()
    stack.set_config("port", free_ports(1)[0])
    stack.up()
    return stack


def test_an_all_reduce_works_after_the_readiness_check(stack):
    outputs = stack.outputs()
    port = outputs["jax"][0]["JAX_COORDINATOR_ADDRESS"].rpartition(":")[2]
    addresses = [f"{host}:{port}" for host in outputs["hosts"]]
    with Frameworks() as frameworks:
        frameworks.workers(addresses, "leader")
        stack.set_config("gate", True)
        stack.up()
        assert [device["name"] for device in stack.outputs()["devices"]] == [
            f"/job:worker/replica:0/task:{task}/device:CPU:{cpu}" for task in (0, 1) for cpu in (0, 1)
        ]
        # The client runs the probes once more, to show that they share a process with TensorFlow.
        assert frameworks.start("gate_then_all_reduce", {"addresses": addresses}).result() == [10.0] * 4


def test_two_processes_form_a_tensorflow_cluster_from_the_exported_settings(stack):
    outputs = stack.outputs()
    with Frameworks() as frameworks:
        hosts = zip(outputs["tensorflow"], outputs["hosts"], strict=True)
        jobs = [frameworks.start("tensorflow_job", env=env, host=host) for env, host in hosts]
        assert [job.result() for job in jobs] == [{"replicas": 2, "sum": 3.0}] * 2


def test_two_processes_form_a_jax_cluster_from_the_exported_settings(stack):
    outputs = stack.outputs()
    with Frameworks() as frameworks:
        hosts = zip(outputs["jax_arguments"], outputs["jax"], outputs["hosts"], strict=True)
        jobs = [frameworks.start("jax_job", *settings) for settings in hosts]
        assert [job.result() for job in jobs] == [
            {"index": i, "devices": 2, "gathered": [0, 1]} for i in (0, 1)
        ]
