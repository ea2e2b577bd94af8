"""A preview warns about placement although it knows neither the template's id nor the policy's."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pytest

import pulumi_hypercompute as hc
from tests.compute.kit import H100, REGION, ZONE


class Unknown(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return "", {}

    def call(self, args):
        raise AssertionError(args.token)


@pytest.mark.parametrize(
    ("capacity", "distance", "said"),
    [("spot", "BLOCK", []), (None, "BLOCK", ["only as"]), ("spot", "SUBBLOCK", ["documents only"])],
)
def test_preview_warns_about_placement_that_google_does_not_list(monkeypatch, capacity, distance, said):
    warnings = []
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: warnings.append(text))

    async def run():
        pulumi.runtime.set_mocks(Unknown(), preview=True)
        pulumi.runtime.set_all_config({"gcp:project": "demo"})
        template = hc.InstanceTemplate("t", capacity=capacity, **H100)
        policy = {"workload_policy": hc.WorkloadPolicy("p", region=REGION, max_topology_distance=distance).id}
        await hc.InstanceGroup(
            "g", zone=ZONE, instance_template=template.id, resource_policies=policy
        ).urn.future()

    with ThreadPoolExecutor(1) as thread:  # The SDK's settings end with this thread.
        thread.submit(asyncio.run, run()).result()
    assert len(warnings) == len(said)
    assert all(words in text for words, text in zip(said, warnings, strict=True))
