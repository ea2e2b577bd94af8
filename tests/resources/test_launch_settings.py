"""LaunchSettings as Outputs."""

import asyncio
import json

import pulumi
import pytest

import pulumi_hypercompute as hc


def resolved(make):
    async def main():
        return await make().future()

    return asyncio.run(main())


def test_addresses_and_ports_may_be_outputs_at_any_depth():
    def settings():
        slices = [pulumi.Output.from_input(["a"]), [pulumi.Output.from_input("b")]]
        return hc.LaunchSettings(slices, accelerator_type=" V5E-8").jax(port=pulumi.Output.from_input("7"))

    env = resolved(settings)[1]
    assert (env["JAX_COORDINATOR_ADDRESS"], env["MEGASCALE_SLICE_ID"]) == ("a:7", "1")
    assert (env["TPU_ACCELERATOR_TYPE"], env["TPU_CHIPS_PER_HOST_BOUNDS"]) == ("v5litepod-8", "2,4,1")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: hc.LaunchSettings("10.0.0.1").hosts, "source: give a node"),
        (lambda: hc.LaunchSettings(["a", ["b"]]).hosts, "source: give a node"),
        (lambda: hc.LaunchSettings(["a b"]).hosts, 'source: give "host" or "host:port"'),
        (lambda: hc.LaunchSettings(["a"]).jax(megascale_port=0), "megascale_port: give a number from 1"),
        (lambda: hc.LaunchSettings(["a"], tpu_variables="all").hosts, 'tpu_variables: give "minimal"'),
        (lambda: hc.LaunchSettings(["a"]).torchrun(nproc_per_node=0), "nproc_per_node: give a number"),
        (lambda: hc.LaunchSettings(["a"], accelerator_type="v9z-8").torchrun(), "nproc_per_node: the number"),
        (lambda: hc.LaunchSettings(["a"], accelerator_type="v6e-3").hosts, "accelerator_type: v6e does not"),
    ],
)
def test_bad_input_names_its_argument(make, words):
    with pytest.raises(pulumi.RunError, match=words):
        resolved(make)


@pytest.mark.parametrize(
    ("arguments", "method", "warns"),
    [
        ({"accelerator_type": "v6e-8"}, "pytorch_xla", True),
        ({"accelerator_type": "v6e-8"}, "jax", True),
        ({"accelerator_type": "v6e-8"}, "torchrun", False),
        ({"accelerator_type": "v6e-8", "tpu_variables": "minimal"}, "jax", False),
        ({}, "jax", False),
    ],
)
def test_only_a_released_call_on_tpus_keeps_its_variables_and_warns(monkeypatch, arguments, method, warns):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", said.append)
    env = resolved(lambda: getattr(hc.LaunchSettings(["a"], **arguments), method)())[0]
    assert len(said) == ("TPU_SKIP_MDS_QUERY" in env) == warns


def test_a_token_must_be_text():
    with pytest.raises(pulumi.RunError, match=r"token\.apply"):
        hc.startup_fragment(object())


@pytest.mark.cli
def test_settings_come_from_each_kind_of_resource(hypercompute_stack):
    stack = hypercompute_stack(
        """
        import pulumi
        import pulumi_hypercompute as hc

        node = hc.TpuNode("n", accelerator_config={"type": "V5P", "topology": "4x4x16"})
        run = hc.TpuQueuedResource("q", accelerator_type="v5p-16", node_count=2)
        pulumi.export("node", hc.LaunchSettings(node).pytorch_xla()[63])
        pod = hc.AcceleratorSlice("pod", accelerator_type="tpu7x-16")
        block = hc.AcceleratorSlice("block", machine_type="a4x-highgpu-4g", topology="1x72", reservation="r")
        pulumi.export("gated", hc.WorkerGroup("gate", target=pod.id).worker_ips)
        pulumi.export("pod", hc.LaunchSettings(pod).jax())
        pulumi.export("group", hc.LaunchSettings(pod.group).jax())
        pulumi.export("block", hc.LaunchSettings(block).pytorch_xla()[17])
        rack = hc.AcceleratorSlice("rack", machine_type="g2-standard-24", vm_count=2)
        pulumi.export("rack", hc.WorkerGroup("rack-gate", target=rack.id).worker_ips)
        pulumi.export("torchrun", hc.LaunchSettings([rack]).torchrun()[1])
        third = hc.TpuNode("third", accelerator_type="v5p-16")
        pulumi.export("joined", hc.LaunchSettings([run, third]).jax()[5])
        spot = [{"capacity": "spot", "zones": ["us-east5-a"]}]
        fleet = hc.Fleet("fleet", size=2, accelerator_type="v5p-16", options=spot)
        pulumi.export("fleet", hc.LaunchSettings(fleet).jax())
        pulumi.export("slices", run.worker_ips)
        pulumi.export("run", hc.LaunchSettings(run).jax())
        pulumi.export("tensorflow", hc.LaunchSettings(run).tensorflow()[3])
        """,
        config={"gcp:zone": "us-east5-a"},
    )
    assert "without `tpu_variables` is deprecated" in stack.up().text
    outputs = stack.outputs()
    assert (outputs["node"]["TPU_WORKER_ID"], outputs["node"]["TPU_HOST_BOUNDS"]) == ("63", "2,2,16")
    assert [(env["MEGASCALE_SLICE_ID"], env["TPU_WORKER_HOSTNAMES"]) for env in outputs["run"]] == [
        (str(index), ",".join(ips)) for index, ips in enumerate(outputs["slices"]) for _ in range(2)
    ]
    assert outputs["joined"] == {
        "MEGASCALE_COORDINATOR_ADDRESS": outputs["slices"][0][0],
        "MEGASCALE_PORT": "8081",
        "MEGASCALE_NUM_SLICES": "3",
        "MEGASCALE_SLICE_ID": "2",
    }
    assert [env["MEGASCALE_SLICE_ID"] for env in outputs["fleet"]] == ["0", "0", "1", "1"]
    assert outputs["fleet"][0].keys() == outputs["joined"].keys()
    torchrun = [outputs["torchrun"][f"PET_{name}"] for name in ("MASTER_ADDR", "NODE_RANK", "NPROC_PER_NODE")]
    assert torchrun == [outputs["rack"][0], "1", "2"]
    assert outputs["pod"] == outputs["group"]
    assert outputs["pod"][1]["TPU_WORKER_HOSTNAMES"] == ",".join(outputs["gated"])
    assert (outputs["pod"][1]["TPU_ACCELERATOR_TYPE"], outputs["pod"][1]["TPU_HOST_BOUNDS"]) == (
        "tpu7x-16",
        "1,1,2",
    )
    assert outputs["block"].keys() == {"MASTER_ADDR", "MASTER_PORT"}
    assert json.loads(outputs["tensorflow"]["TF_CONFIG"])["cluster"] == {
        "worker": [f"{ip}:2222" for ips in outputs["slices"] for ip in ips]
    }
