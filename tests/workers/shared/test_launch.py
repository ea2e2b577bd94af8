"""Launch settings as plain data."""

import json

import pytest

from pulumi_hypercompute.workers.shared.launch import Layout

TWO_SLICES = Layout.of([["10.0.0.1", "10.0.0.2"], ["10.0.1.1", "10.0.1.2"]], "v5p-16", "2x2x2")


def test_tf_config_lists_every_host_and_keeps_a_port_that_was_given():
    configs = [json.loads(env["TF_CONFIG"]) for env in Layout.of([["a", "b:7", "fd00::1"]]).tensorflow(2222)]
    cluster = {"worker": ["a:2222", "b:7", "[fd00::1]:2222"]}
    assert configs == [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(3)]


def test_jax_process_ids_run_across_slices():
    assert TWO_SLICES.jax_arguments(8482) == [
        {"coordinator_address": "10.0.0.1:8482", "num_processes": 4, "process_id": i} for i in range(4)
    ]


def test_worker_ids_start_again_in_each_slice():
    tpu = {
        "TPU_ACCELERATOR_TYPE": "v5p-16",
        "TPU_WORKER_HOSTNAMES": "10.0.1.1,10.0.1.2",
        "TPU_WORKER_ID": "0",
        "TPU_HOST_BOUNDS": "1,1,2",
        "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
        "TPU_SKIP_MDS_QUERY": "1",
        "MEGASCALE_COORDINATOR_ADDRESS": "10.0.0.1",
        "MEGASCALE_PORT": "8081",
        "MEGASCALE_NUM_SLICES": "2",
        "MEGASCALE_SLICE_ID": "1",
    }
    torch = {"PJRT_DEVICE": "TPU", "MASTER_ADDR": "10.0.0.1", "MASTER_PORT": "12355"}
    assert TWO_SLICES.jax(8482, 8081)[2] == {"JAX_COORDINATOR_ADDRESS": "10.0.0.1:8482", **tpu}
    assert TWO_SLICES.pytorch_xla(12355, 8081)[2] == torch | tpu


@pytest.mark.parametrize(
    ("topology", "hosts", "bounds"),
    [
        ("1x1", 1, ("1,1,1", "1,1,1")),
        ("2x4", 1, ("1,1,1", "2,4,1")),
        ("2x4", 2, ("1,2,1", "2,2,1")),
        ("4x8", 8, ("2,4,1", "2,2,1")),
        ("4x4x8", 32, ("2,2,8", "2,2,1")),
        ("4x4", 3, (None, None)),
        ("4x4x8_twisted", 32, (None, None)),
        (None, 2, (None, None)),
    ],
)
def test_the_metadata_server_is_skipped_only_when_the_bounds_are_known(topology, hosts, bounds):
    env = Layout.of([[f"h{i}" for i in range(hosts)]], "some-tpu", topology).jax(1, 2)[0]
    assert (env.get("TPU_HOST_BOUNDS"), env.get("TPU_CHIPS_PER_HOST_BOUNDS")) == bounds
    assert ("TPU_SKIP_MDS_QUERY" in env) == all(bounds)
    assert "MEGASCALE_NUM_SLICES" not in env


def test_other_hardware_gets_no_tpu_variables():
    layout = Layout.of([["a", "b"]])
    assert layout.jax(1, 2) == [{"JAX_COORDINATOR_ADDRESS": "a:1"}] * 2
    assert layout.pytorch_xla(1, 2) == [{"MASTER_ADDR": "a", "MASTER_PORT": "1"}] * 2


@pytest.mark.parametrize("slices", [[], [[]], [[], []]])
def test_no_hosts_yet_gives_empty_lists(slices):
    layout = Layout.of(slices, "v5p-16", "2x2x2")
    assert (
        layout.tensorflow(1) == layout.jax(1, 2) == layout.jax_arguments(1) == layout.pytorch_xla(1, 2) == []
    )


@pytest.mark.parametrize(
    ("slices", "words"), [([["a"], ["b", "c"]], "1, 2 hosts"), ([["a"], ["A"]], "hosts 0 and 1 are the same")]
)
def test_a_layout_that_cannot_form_a_job_is_refused(slices, words):
    with pytest.raises(ValueError, match=words):
        Layout.of(slices)
