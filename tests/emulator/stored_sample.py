"""Builds the files in saved/: a cloud that holds every stored key, and what that cloud does next.

Release 0.1 wrote the checked-in files, by `python -m tests.emulator.stored_sample FOLDER`.
Never rewrite them.
"""

import json
import sys
from pathlib import Path

from pulumi_hypercompute.emulator import Fault, ManualClock, Scenario
from tests.emulator import client
from tests.emulator.client import ALPHA, CLUSTERS, COMPUTE, GROUPS, REGIONAL, TPU, ZONE, Cloud, node

SAVED = Path(__file__).parent / "saved"
SAVED_AT = client.START + 1025
EMPTY_ZONE = "us-east5-c"
EMPTY_TPU, EMPTY_GROUPS = (path.replace(ZONE, EMPTY_ZONE) for path in (TPU, GROUPS))
IDEMPOTENT_CREATE = ("POST", f"{ALPHA}/nodes?nodeId=retried&requestId={'1' * 32}", node())
GPU = {"instanceTemplate": "regions/us-east5/instanceTemplates/gpu", **client.NO_REPAIR}


def scenario():
    reservations = [{"name": "r", "zone": ZONE, "chips": 4}]
    return Scenario.uniform(100, reservations=reservations, failed_cluster_readable=True)


def reopened(path):
    return Cloud(state_file=path, scenario=scenario(), clock=ManualClock(SAVED_AT))


def fill(cloud):
    """Makes finished objects of every kind, then leaves every kind of work under way."""

    def create_node(name, parent=TPU, **fields):
        return cloud.ok("POST", f"{parent}/nodes?nodeId={name}", node(**fields))

    def create_queued(name, parent=ALPHA, **fields):
        spec = {"parent": parent.split("/", 2)[2], "nodeId": f"{name}-node"}
        cloud.ok("POST", f"{parent}/queuedResources?queuedResourceId={name}", client.queued(spec, **fields))

    for name in ("stopping", "starting", "updating", "deleting"):
        create_node(name)
    create_node("preemptible", schedulingConfig={"preemptible": True})
    create_node("reserved", schedulingConfig={"reserved": True})
    create_node("stuck", EMPTY_TPU)
    create_queued("flex", runDuration={"maxRunDuration": "5000s"})
    create_queued("suspending")
    cloud.ok("POST", f"{REGIONAL}/resourcePolicies", client.policy())
    for template in (
        client.template(),
        client.template(name="unused"),
        client.template("a4-highgpu-8g", "gpu", scheduling=client.FLEX),
    ):
        cloud.ok("POST", f"{REGIONAL}/instanceTemplates", template)
    lab = client.cluster()
    lustre = {
        "lustre": f"projects/demo/locations/{ZONE}/instances/l",
        "filesystem": "l",
        "capacityGb": "18000",
    }
    lab["storageResources"]["fast"] = {"config": {"newLustre": lustre}}
    lab["storageResources"]["bucket"] = {"config": {"newBucket": {"bucket": "b"}}}
    cloud.ok("POST", f"{CLUSTERS}?clusterId=lab", lab)
    cloud.advance(200)

    for name in ("starting", "stuck"):
        cloud.ok("POST", f"{EMPTY_TPU if name == 'stuck' else TPU}/nodes/{name}:stop", {})
    cloud.ok("POST", GROUPS, client.slice_group())
    cloud.ok("POST", GROUPS, client.plain_group(1, name="leaving", **GPU))
    cloud.ok("POST", GROUPS, client.plain_group(0, name="dws", **GPU))
    cloud.ok("POST", GROUPS, client.plain_group(1, name="rolled", updatePolicy={"type": "PROACTIVE"}))
    cloud.ok("POST", EMPTY_GROUPS, client.plain_group(0, name="dws-waiting", **GPU))
    cloud.ok("POST", f"{CLUSTERS}?clusterId=failed", lab)
    cloud.advance(200)

    cloud.stock_out(EMPTY_ZONE)
    cloud.set_quota(ZONE, 400)
    cloud.set_capacity(ZONE, 500)
    cloud.set_topology_state("g", "ACTIVE_DEGRADED")
    cloud.set_guest_attribute("updating", 0, "job/step", "7")
    cloud.set_guest_attribute("g", 1, "job/step", "8")
    cloud.modify("preemptible", {"fieldOfTheFuture": 1})
    create_queued("waiting", EMPTY_TPU, queueingPolicy={"validUntilDuration": "9000s"})
    for group in (f"{GROUPS}/dws", f"{EMPTY_GROUPS}/dws-waiting"):
        cloud.ok("POST", f"{group}/resizeRequests", {"name": group.rpartition("/")[2] + "-r", "resizeBy": 1})
    cloud.ok("POST", f"{GROUPS}/rolled/setInstanceTemplate", {"instanceTemplate": GPU["instanceTemplate"]})
    cloud.advance(590)

    create_queued("provisioning")
    cloud.advance(10)
    cloud.ok("POST", GROUPS, client.slice_group(name="booting"))
    create_queued("admitted")
    cloud.advance(25)
    create_queued("new")
    cloud.ok("POST", GROUPS, client.slice_group(name="placing"))
    cloud.preempt("suspending")
    cloud.ok(*IDEMPOTENT_CREATE)
    cloud.ok("POST", f"/v2/{create_node('cancelled')['name']}:cancel", {})
    create_node("stocked-out", EMPTY_TPU)
    cloud.ok("POST", f"{TPU}/nodes/stopping:stop", {})
    cloud.ok("POST", f"{TPU}/nodes/starting:start", {})
    cloud.ok("POST", f"{EMPTY_TPU}/nodes/stuck:start", {})
    cloud.ok("PATCH", f"{TPU}/nodes/updating?updateMask=labels", {"labels": {"a": "b"}})
    for path in (f"{TPU}/nodes/deleting", f"{GROUPS}/leaving", f"{REGIONAL}/instanceTemplates/unused"):
        cloud.ok("DELETE", path)
    cloud.ok("PATCH", f"{CLUSTERS}/lab?updateMask=orchestrator", client.cluster(nodes=3))
    cloud.ok("POST", f"{CLUSTERS}?clusterId=failing", lab)
    for kind in (
        "operation-stays-open",
        "operation-fails",
        "operation-fails-and-object-goes",
        "forget-operation",
    ):
        cloud.inject(Fault(kind, message="Injected."))
        create_node(kind)


def operations(cloud):
    found = [
        *cloud.read(f"{TPU}/operations")["operations"],
        *cloud.read(f"{EMPTY_TPU}/operations")["operations"],
        *cloud.read(CLUSTERS.replace("clusters", "operations"))["operations"],
    ]
    for scope in cloud.read(f"{COMPUTE}/aggregated/operations")["items"].values():
        found += scope.get("operations", [])
    return {each["name"]: each for each in found}


def observe(cloud):
    """What the APIs show of a reopened cloud, and how each object and operation goes on from there."""
    vms = cloud.read(f"{COMPUTE}/zones/{ZONE}/instances")["items"]
    published = f"{COMPUTE}/zones/{ZONE}/instances/{[vm['name'] for vm in vms if vm['name'][:2] == 'g-'][1]}"
    seen = {row.name: cloud.get(row.name) for row in cloud.objects()} | operations(cloud)
    seen |= {
        "instances": vms,
        "managed instances": cloud.ok("POST", f"{GROUPS}/dws/listManagedInstances"),
        "errors": cloud.read(f"{EMPTY_GROUPS}/dws-waiting/listErrors"),
        "node attributes": cloud.ok("POST", f"{TPU}/nodes/updating:getGuestAttributes", {}),
        "vm attributes": cloud.read(f"{published}/getGuestAttributes"),
        "same request id": cloud.ok(*IDEMPOTENT_CREATE)["name"],
        "over quota": cloud.send("POST", f"{TPU}/nodes?nodeId=big", node("v5p-768"))[0],
    }
    for seconds in (15, 30, 60, 4000, 100_000):
        cloud.advance(seconds)
        seen[f"{seconds}s later"] = [f"{row.name} {row.state} {row.chips}" for row in cloud.objects()]
        if seconds == 60:
            cloud.restock(EMPTY_ZONE)
    seen["updated labels"] = cloud.read(f"{TPU}/nodes/updating")["labels"]
    seen["outcomes"] = {
        name: [each.get("done", each.get("status")), each.get("error", {}).get("code")]
        for name, each in operations(cloud).items()
    }
    return seen


def write(path):
    with Cloud(state_file=path, scenario=scenario()) as cloud:
        fill(cloud)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write(folder / "every-key.json")
    (folder / "copy.json").write_bytes((folder / "every-key.json").read_bytes())
    with reopened(folder / "copy.json") as running:
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in observe(running).items()]
    (folder / "every-key.observed.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    settings = Scenario.load(SAVED / "every-setting.yaml").model_dump()
    (folder / "every-setting.json").write_text(json.dumps(settings, indent=1) + "\n")
