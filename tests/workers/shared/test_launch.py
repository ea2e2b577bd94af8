"""Launch settings as plain data."""

import json

import pytest

from pulumi_hypercompute.workers.shared.launch import Hardware, Layout
from pulumi_hypercompute.workers.shared.sources import hardware_of, layout_of

V5P = Hardware("v5p-16", "2x2x2")
HOSTS = [["10.0.0.1", "10.0.0.2"], ["10.0.1.1", "10.0.1.2"]]
TWO_SLICES = Layout.of(HOSTS, V5P, "deprecated")
NODE, GROUP = "projects/p/locations/z/nodes/n", "projects/p/zones/z/instanceGroupManagers/g"
MEGASCALE = {
    "MEGASCALE_COORDINATOR_ADDRESS": "10.0.0.1",
    "MEGASCALE_PORT": "8081",
    "MEGASCALE_NUM_SLICES": "2",
    "MEGASCALE_SLICE_ID": "1",
}


def job(*sources, tpu_variables="minimal"):
    return layout_of(sources, hardware_of(sources), tpu_variables)


def hosts(count, prefix="h"):
    return [f"{prefix}{index}" for index in range(count)]


def test_tf_config_lists_every_host_and_keeps_a_port_that_was_given():
    configs = [
        json.loads(env["TF_CONFIG"])
        for env in Layout.of([["a", "b:7", "fd00::1"]], Hardware()).tensorflow(2222)
    ]
    cluster = {"worker": ["a:2222", "b:7", "[fd00::1]:2222"]}
    assert configs == [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(3)]


def test_jax_process_ids_run_across_slices():
    assert TWO_SLICES.jax_arguments(8482) == [
        {"coordinator_address": "10.0.0.1:8482", "num_processes": 4, "process_id": i} for i in range(4)
    ]


def test_the_deprecated_variables_stay_as_they_were_released():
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
    ("topology", "count", "bounds"),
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
def test_the_metadata_server_is_skipped_only_when_the_bounds_are_known(topology, count, bounds):
    env = Layout.of([hosts(count)], Hardware("v6e-8", topology), "full").jax(1, 2)[0]
    assert (env.get("TPU_HOST_BOUNDS"), env.get("TPU_CHIPS_PER_HOST_BOUNDS")) == bounds
    assert ("TPU_SKIP_MDS_QUERY" in env) == all(bounds)
    assert "MEGASCALE_NUM_SLICES" not in env


def test_other_hardware_gets_no_tpu_variables():
    layout = Layout.of([["a", "b"]], Hardware())
    assert layout.jax(1, 2) == [{"JAX_COORDINATOR_ADDRESS": "a:1"}] * 2
    assert layout.pytorch_xla(1, 2) == [{"MASTER_ADDR": "a", "MASTER_PORT": "1"}] * 2


@pytest.mark.parametrize("slices", [[], [[]], [[], []]])
def test_no_hosts_yet_gives_empty_lists(slices):
    layout = Layout.of(slices, V5P)
    assert layout.torchrun(1, 2) == []
    assert (
        layout.tensorflow(1) == layout.jax(1, 2) == layout.jax_arguments(1) == layout.pytorch_xla(1, 2) == []
    )


@pytest.mark.parametrize(
    ("slices", "words"), [([["a"], ["b", "c"]], "1, 2 hosts"), ([["a"], ["A"]], "hosts 0 and 1 are the same")]
)
def test_a_layout_that_cannot_form_a_job_is_refused(slices, words):
    with pytest.raises(ValueError, match=words):
        Layout.of(slices, Hardware())


@pytest.mark.parametrize("name", [NODE, GROUP])
def test_one_slice_leaves_everything_to_its_metadata_server(name):
    layout = job({"id": name, "accelerator_type": "v5p-16", "worker_ips": HOSTS[0]})
    assert layout.jax(1, 2) == [{}, {}]
    assert layout.pytorch_xla(1, 2) == [{"MASTER_PORT": "1", "PJRT_DEVICE": "TPU"}] * 2


def test_several_nodes_need_only_the_megascale_variables():
    nodes = [{"id": NODE, "accelerator_type": "v5p-16", "worker_ips": each} for each in HOSTS]
    fleet = {"accelerator_type": "v5p-16", "worker_ips": HOSTS, "members": [{"id": NODE}, {"id": None}]}
    assert job(*nodes).jax(1, 8081)[2:] == job(fleet).jax(1, 8081)[2:] == [MEGASCALE] * 2


def test_several_groups_get_worker_ids_so_that_the_coordinator_is_worker_0():
    groups = [{"id": GROUP, "accelerator_type": "v5p-16", "worker_ips": each} for each in HOSTS]
    settings = job(*groups).jax(1, 8081)
    assert [each["TPU_WORKER_ID"] for each in settings] == ["0", "1", "0", "1"]
    assert settings[2].items() >= MEGASCALE.items()
    assert settings == job(*groups, tpu_variables="full").jax(1, 8081)
    assert "MASTER_ADDR" not in job(*groups).pytorch_xla(1, 2)[0]


@pytest.mark.parametrize(
    ("name", "topology", "count", "wrap"),
    [
        ("v5p-128", "4x4x4", 16, "true,true,true"),
        ("v5p-64", "2x4x4", 8, "false,false,false"),
        ("v5p-48", "2x2x6", 6, "false,false,false"),
        ("v6e-64", "8x8", 16, "false,false,false"),
        ("v5e-128", "8x16", 32, "false,true,false"),
        ("v9z-16", "4x4", 4, None),
    ],
)
def test_the_metadata_server_is_skipped_only_with_the_wraparound_stated(name, topology, count, wrap):
    source = {"accelerator_type": name, "topology": topology, "worker_ips": hosts(count)}
    env = job(source, tpu_variables="full").jax(1, 2)[0]
    assert env.get("TPU_TOPOLOGY_WRAP") == wrap
    assert ("TPU_SKIP_MDS_QUERY" in env) == ("TPU_TOPOLOGY_ALT" in env) == bool(wrap)


def test_torchrun_ranks_run_across_gpu_slices_of_any_size():
    racks = [{"machine_type": "a4-highgpu-8g", "worker_ips": each} for each in (["a", "b"], ["c"])]
    master = {"MASTER_ADDR": "a", "MASTER_PORT": "7", "PET_MASTER_ADDR": "a", "PET_MASTER_PORT": "7"}
    assert job(*racks).torchrun(7, 2) == [
        master | {"PET_NNODES": "3", "PET_NPROC_PER_NODE": "8", "PET_NODE_RANK": rank} for rank in "012"
    ]


@pytest.mark.parametrize(
    ("shape", "count", "processes"),
    [
        ({"accelerator_type": "v6e-8"}, 1, "8"),
        ({"machine_type": "ct6e-standard-4t", "topology": "2x4"}, 2, "4"),
        ({"accelerator_type": "tpu7x-16"}, 2, "8"),
        ({"machine_type": "a4x-highgpu-4g", "accelerator_type": "a4x-72", "topology": "1x72"}, 18, "4"),
        ({}, 2, "auto"),
    ],
)
def test_torchrun_starts_a_process_for_each_device(shape, count, processes):
    layout = job(shape | {"worker_ips": hosts(count)})
    assert layout.torchrun(1, 2)[0]["PET_NPROC_PER_NODE"] == processes
    assert ("PJRT_DEVICE" in layout.torchrun(1, 2)[0]) == bool(layout.hardware.accelerator_type)
    assert layout.torchrun(1, 2, 3)[0]["PET_NPROC_PER_NODE"] == "3"


def test_a_job_has_no_hosts_while_one_of_its_sources_waits():
    assert job({"worker_ips": ["a"]}, {"worker_ips": []}).addresses == []


def test_slices_of_different_shapes_make_no_job():
    with pytest.raises(ValueError, match="entries 0 and 1 differ"):
        hardware_of([{"accelerator_type": "v6e-16"}, {"accelerator_type": "v5e-16"}])
