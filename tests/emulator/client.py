"""A plain HTTP client for the emulator's tests, and bodies that the APIs accept."""

import http.client
import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from pulumi_hypercompute.emulator import Emulator, ManualClock
from tests.support import discovery

ZONE = "us-east5-b"
TPU = f"/v2/projects/demo/locations/{ZONE}"
ALPHA = f"/v2alpha1/projects/demo/locations/{ZONE}"
COMPUTE = "/compute/v1/projects/demo"
REGIONAL = f"{COMPUTE}/regions/us-east5"
GROUPS = f"{COMPUTE}/zones/{ZONE}/instanceGroupManagers"
CLUSTERS = "/v1/projects/demo/locations/us-east5/clusters"
GOOGLE = "https://www.googleapis.com/compute/v1/projects/demo"
START = 1_800_000_000.0
SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


def send(address, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(address, timeout=120)
    try:
        raw = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, path, raw, {"Content-Type": "application/json", **(headers or {})})
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read())
    finally:
        connection.close()


class Cloud(Emulator):
    """An emulator on a manual clock that checks its traffic against the discovery documents."""

    def __init__(self, **options):
        super().__init__(**{"clock": ManualClock(START), **options})
        self.problems = []
        self.strict = True
        self.on_exchange(self.check)

    def check(self, exchange):
        whole = self.strict and exchange.status == 200
        self.problems += (discovery.problems if whole else discovery.answer_problems)(exchange)

    def __exit__(self, *error):
        self.stop()
        assert error[0] or self.problems == []

    def send(self, method, path, body=None, headers=None):
        return send(self.address, method, path, body, headers)

    def call(self, method, target, body=None):
        """Makes a call without HTTP or the discovery check, for tests that make thousands."""
        path, _, query = target.partition("?")
        return self._service.answer(method, path, dict(parse_qsl(query)), body)

    def ok(self, method, path, body=None):
        status, answer = self.send(method, path, body)
        assert status == 200, answer
        return answer

    def read(self, path):
        return self.ok("GET", path)

    def refused(self, method, path, body=None, status=400):
        got, answer = self.send(method, path, body)
        assert got == status, answer
        return answer["error"]["message"]

    def poll(self, operation):
        if "selfLink" in operation:
            return self.read(operation["selfLink"].removeprefix("https://www.googleapis.com"))
        return self.read(f"/{operation['metadata']['apiVersion']}/{operation['name']}")

    def run(self, method, path, body=None):
        """Make a call, let a minute pass, and give its operation."""
        operation = self.ok(method, path, body)
        self.advance(60)
        return self.poll(operation)

    def states(self):
        return {row.name.rpartition("/")[2]: row.state for row in self.objects()}

    def timeline(self, name, seconds):
        """The states that an object passes through."""
        seen = [self.states().get(name)]
        for _ in range(seconds * 10):
            self.advance(0.1)
            if (state := self.states().get(name)) != seen[-1]:
                seen.append(state)
        return seen

    def prepare_slice(self, machine_type="ct6e-standard-4t", topology="4x4", **properties):
        self.run("POST", f"{REGIONAL}/resourcePolicies", policy(topology))
        self.run("POST", f"{REGIONAL}/instanceTemplates", template(machine_type, **properties))


def node(accelerator_type="v5p-8", **fields):
    return {"acceleratorType": accelerator_type, "runtimeVersion": "v2-alpha-tpuv5", **fields}


def queued(spec=None, **fields):
    spec = {"parent": TPU.removeprefix("/v2/"), "node": node(), **(spec or {"nodeId": "n"})}
    return {"tpu": {"nodeSpec": [spec]}, **fields}


def policy(topology="4x4", **fields):
    return {
        "name": "w",
        "workloadPolicy": {"type": "HIGH_THROUGHPUT", "acceleratorTopology": topology, **fields},
    }


def template(machine_type="ct6e-standard-4t", name="t", **properties):
    image = {"sourceImage": "projects/demo/global/images/family/host"}
    return {
        "name": name,
        "properties": {
            "machineType": machine_type,
            "disks": [{"boot": True, "autoDelete": True, "initializeParams": image}],
            "networkInterfaces": [{"network": "global/networks/default"}],
            **properties,
        },
    }


def plain_group(size=2, **fields):
    return {
        "name": "g",
        "instanceTemplate": "regions/us-east5/instanceTemplates/t",
        "targetSize": size,
        **fields,
    }


NO_REPAIR = {"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}}
WORKLOAD = {"resourcePolicies": {"workloadPolicy": "regions/us-east5/resourcePolicies/w"}}
FLEX = {
    "provisioningModel": "FLEX_START",
    "instanceTerminationAction": "DELETE",
    "maxRunDuration": {"seconds": "3600"},
}


def slice_group(size=4, **fields):
    return plain_group(size, **{"targetSizePolicy": {"mode": "BULK"}, **NO_REPAIR, **WORKLOAD, **fields})


def machines(kind="newSpotInstances", machine_type="a4-highgpu-8g", **fields):
    return {"config": {kind: {"zone": ZONE, "machineType": machine_type, **fields}}}


def cluster(name="lab", nodes=2, **fields):
    mounts = [{"id": "home", "localMount": "/home"}]
    home = {
        "filestore": f"projects/demo/locations/{ZONE}/instances/{name}-home",
        "tier": "ZONAL",
        "fileShares": [{"fileShare": "home", "capacityGb": "1024"}],
    }
    slurm = {
        "loginNodes": {"count": "1", "zone": ZONE, "machineType": "n2-standard-4", "storageConfigs": mounts},
        "nodeSets": [
            {"id": "gpu", "computeId": "gpu", "staticNodeCount": str(nodes), "storageConfigs": mounts}
        ],
        "partitions": [{"id": "train", "nodeSetIds": ["gpu"]}],
    }
    network = {"newNetwork": {"network": f"projects/demo/global/networks/{name}"}}
    body = {
        "networkResources": {"net": {"config": network}},
        "storageResources": {"home": {"config": {"newFilestore": home}}},
        "computeResources": {"gpu": machines()},
        "orchestrator": {"slurm": slurm},
        **fields,
    }
    return json.loads(json.dumps(body))


def changed(body, path, value):
    """A copy with one value set. The path's parts are keys or list positions."""
    copy = place = json.loads(json.dumps(body))
    *parents, last = [int(part) if part.isdigit() else part for part in path.split(".")]
    for part in parents:
        place = place[part]
    place[last] = value
    return copy
