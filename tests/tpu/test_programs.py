"""Journeys through the real Pulumi CLI."""

import pytest

from tests.tpu.helpers import ROOT, ZONE, states

pytestmark = pytest.mark.cli
EXAMPLES = ROOT / "examples"


def test_a_multislice_run_queues_is_sent_to_the_back_and_is_served(hypercompute_emulator, hypercompute_stack):
    cloud = hypercompute_emulator
    stack = hypercompute_stack(EXAMPLES / "multislice", config={"wait_until": "queued", "zone": ZONE})
    cloud.stock_out(ZONE)
    stack.up()
    assert (stack.outputs()["state"], stack.outputs()["workers"]) == ("WAITING_FOR_RESOURCES", [])
    (first,) = cloud.objects()

    stack.set_config("run", "second")
    refused = stack.up(check=False)
    assert refused.returncode and "labels.run cannot change yet" in refused.text
    assert "Traceback" not in refused.text
    stack.up("--replace", stack.state()["deployment"]["resources"][-1]["urn"])
    (second,) = cloud.objects()
    assert second.id != first.id

    cloud.restock(ZONE)
    assert stack.up("--refresh").changes.keys() <= {"update"}
    assert (
        sorted(states(cloud).values()) == ["ACTIVE", "READY", "READY"] and cloud.objects()[-1].id == second.id
    )
    assert [len(workers) for workers in stack.outputs()["workers"]] == [2, 2]


LOOKING = """
    import pulumi
    import pulumi_hypercompute as hc

    offered = hc.get_accelerator_type("v5e-16")
    node = hc.TpuNode("train", accelerator_type=offered.type)
    pulumi.export("hosts", hc.get_node_output(node.id).hosts)
    pulumi.export("attributes", hc.get_guest_attributes_output(node.id, worker_ids=[3]))
    pulumi.export("nodes", hc.list_nodes_output(zone=node.zone))
    pulumi.export("member", hc.TpuServiceIdentity("agent").member)
    if missing := pulumi.Config().get("missing"):
        pulumi.export("missing", hc.get_runtime_version_output(missing))
"""


def test_lookups_in_a_program(hypercompute_emulator, hypercompute_stack):
    stack = hypercompute_stack(LOOKING, config={"gcp:zone": ZONE, "missing": "odd"})
    failed = stack.preview(check=False)
    assert failed.returncode and "runtimeVersions/odd does not exist" in failed.text
    assert "Traceback" not in failed.text
    assert not any("/nodes/" in call.path for call in hypercompute_emulator.requests)

    stack.set_config("missing", None)
    stack.up()
    got = stack.outputs()
    assert got["hosts"] == 4 and got["attributes"][0]["deviceInfo/hostname"].endswith("-w-3")
    assert got["nodes"]["nodes"][0]["accelerator_type"] == "v5litepod-16"
    assert got["member"].startswith("serviceAccount:service-")
