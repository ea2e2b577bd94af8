"""Calls, faults and disruptions in random order: the emulator never fails, and leaks no capacity."""

import random
from contextlib import suppress

import pytest

from pulumi_hypercompute.emulator import EmulatorError, Fault, Scenario
from pulumi_hypercompute.emulator.compute.group_status import TOPOLOGY_STATES
from tests.emulator import client
from tests.emulator.client import ALPHA, CLUSTERS, GROUPS, REGIONAL, TPU, ZONE, Cloud

OPERATION_FAULTS = [
    "operation-stays-open",
    "operation-fails",
    "operation-fails-and-object-goes",
    "forget-operation",
]
GPU = {"instanceTemplate": "regions/us-east5/instanceTemplates/gpu"}
RUN = {"runDuration": {"maxRunDuration": "20s"}, "queueingPolicy": {"validUntilDuration": "30s"}}
CALLS = [
    ("POST", f"{TPU}/nodes?nodeId=a", client.node()),
    ("POST", f"{TPU}/nodes?nodeId=q-0", client.node()),
    (
        "POST",
        f"{ALPHA}/queuedResources?queuedResourceId=q",
        client.queued({"multiNodeParams": {"nodeCount": 2}}, **RUN),
    ),
    ("POST", f"{TPU}/queuedResources/q:reset", {}),
    ("DELETE", f"{TPU}/queuedResources/q?force=true", None),
    *[
        call
        for node in (f"{TPU}/nodes/a", f"{TPU}/nodes/q-0")
        for call in [
            ("POST", f"{node}:stop", {}),
            ("POST", f"{node}:start", {}),
            ("PATCH", f"{node}?updateMask=tags", {"tags": ["t"]}),
            ("DELETE", node, None),
        ]
    ],
    ("POST", f"{REGIONAL}/resourcePolicies", client.policy()),
    ("POST", f"{REGIONAL}/instanceTemplates", client.template()),
    (
        "POST",
        f"{REGIONAL}/instanceTemplates",
        client.template("a4-highgpu-8g", "gpu", scheduling=client.FLEX),
    ),
    ("DELETE", f"{REGIONAL}/instanceTemplates/t", None),
    ("POST", GROUPS, client.slice_group()),
    ("POST", GROUPS, client.plain_group(0, name="flex", **GPU, **client.NO_REPAIR)),
    ("POST", GROUPS, client.plain_group(2, name="plain", **GPU)),
    *[
        call
        for group in (f"{GROUPS}/g", f"{GROUPS}/flex", f"{GROUPS}/plain")
        for call in [
            ("POST", f"{group}/resize?size=0", None),
            ("POST", f"{group}/resize?size=4", None),
            ("POST", f"{group}/recreateInstances", {"allInstances": True}),
            ("POST", f"{group}/listManagedInstances", None),
            ("DELETE", group, None),
        ]
    ],
    *[("POST", f"{GROUPS}/flex/resizeRequests", {"name": "r", "resizeBy": 2})] * 2,
    ("POST", f"{GROUPS}/flex/resizeRequests/r/cancel", None),
    ("DELETE", f"{GROUPS}/flex/resizeRequests/r", None),
    ("POST", f"{CLUSTERS}?clusterId=lab", client.cluster()),
    ("PATCH", f"{CLUSTERS}/lab?updateMask=orchestrator", client.cluster(nodes=4)),
    ("DELETE", f"{CLUSTERS}/lab", None),
]


def disrupt(cloud, chance):
    name = chance.choice([*(row.name for row in cloud.objects()), *cloud._store.by_kind["instance"], "none"])
    with suppress(EmulatorError):
        chance.choice(
            [
                lambda: cloud.preempt(name),
                lambda: cloud.remove(name),
                lambda: cloud.fail_queued_resource(name),
                lambda: cloud.set_node_state(name, chance.choice(["READY", "STOPPED", "REPAIRING"])),
                lambda: cloud.set_topology_state(name, chance.choice(TOPOLOGY_STATES)),
                lambda: cloud.stock_out(ZONE),
                lambda: cloud.restock(ZONE),
                lambda: cloud.restock(ZONE),
                lambda: cloud.inject(Fault(chance.choice(OPERATION_FAULTS))),
            ]
        )()


@pytest.mark.parametrize("seed", range(12))
def test_after_random_calls_everything_can_be_deleted_and_no_capacity_leaks(seed):
    chance = random.Random(seed)
    switches = {
        name: chance.random() < 0.5
        for name, field in Scenario.model_fields.items()
        if field.annotation is bool
    }
    switches |= {"only_listed_zones": False, "list_denied": False}
    with Cloud(scenario=Scenario(zones={ZONE: {"capacity": 64}}, **switches)) as cloud:
        for _ in range(400):
            cloud.call(*chance.choice(CALLS))
            if chance.random() < 0.25:
                disrupt(cloud, chance)
            cloud.advance(chance.choice([0, 0, 0.5, 1, 3, 10, 1000]))
            assert cloud._store.used[f"capacity/{ZONE}"] <= 64
            for row in cloud.objects():
                assert row.kind != "group" or cloud.get(row.name)["targetSize"] >= 0
        cloud.clear_faults()
        for _ in range(3):
            cloud.advance(60)
            for row in cloud.objects():
                prefix = {"node": "v2", "queued-resource": "v2", "cluster": "v1"}.get(row.kind, "compute/v1")
                cloud.call("DELETE", f"/{prefix}/{row.name}?force=true")
        cloud.advance(60)
        store = cloud._store
        left = [record.name for record in store.records.values() if record.kind != "operation"]
        assert (left, any(store.used.values()), store.waiting) == ([], False, {})
        unfinished = [each for each in store.by_kind["operation"].values() if "end" not in each.body]
        assert {each.meta.get("fault") for each in unfinished} <= {"operation-stays-open"}
