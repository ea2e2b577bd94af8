import csv
import ipaddress

import pytest

from pulumi_hypercompute.emulator import hardware
from tests.emulator.client import SHARED, TPU, ZONE, needs_shared, node

NODES = f"{TPU}/nodes"
CREATE = f"{NODES}?nodeId=a"
SHAPES = SHARED / "facts" / "tpu_shapes.csv"


def test_a_node_is_created_read_and_deleted(cloud):
    operation = cloud.ok("POST", CREATE, node())
    assert operation["done"] is False
    assert operation["metadata"]["@type"].endswith("google.cloud.common.OperationMetadata")
    assert cloud.timeline("a", 4) == ["CREATING", "READY"]
    assert "health" not in cloud.poll(operation)["response"]
    assert cloud.read(f"{NODES}/a")["health"] == "HEALTHY"
    cloud.ok("DELETE", f"{NODES}/a")
    assert "already exists" in cloud.refused("POST", CREATE, node(), 409)
    assert cloud.timeline("a", 2) == ["DELETING", None]
    assert cloud.read(NODES) == {}


def test_references_are_expanded_and_server_defaults_added(cloud):
    sent = node(
        networkConfig={"network": "ml", "enableExternalIps": False},
        serviceAccount={"scope": ["https://www.googleapis.com/auth/cloud-platform"]},
        schedulingConfig={"spot": False},
        bootDiskConfig={"customerEncryptionKey": {"kmsKeyName": "k"}},
    )
    made = cloud.run("POST", CREATE, sent)["response"]
    assert made["networkConfig"] == {
        "network": "projects/demo/global/networks/ml",
        "subnetwork": "projects/demo/regions/us-east5/subnetworks/ml",
    }
    assert made["serviceAccount"]["scope"][-1].endswith("/pubsub")
    assert made["acceleratorConfig"] == {"type": "V5P", "topology": "2x2x1"}
    assert (made["schedulingConfig"], made["protectionTier"]) == ({}, "STANDARD")
    assert made["bootDiskConfig"]["customerEncryptionKey"]["kmsKeyName"] == "k/cryptoKeyVersions/1"


def test_snake_case_and_enum_numbers_are_read_and_written(cloud):
    cloud.strict = False
    sent = {"accelerator_config": {"type": 11, "topology": "4x4"}, "runtime_version": "r"}
    cloud.run("POST", f"{NODES}?node_id=a", sent)
    read = cloud.read(f"{NODES}/a?%24alt=json%3Benum-encoding%3Dint")
    assert (read["acceleratorType"], read["state"], read["protectionTier"]) == ("v6e-16", 2, "STANDARD")


def test_each_worker_and_network_has_its_own_loopback_address(cloud):
    networks = [{"network": "a", "enableExternalIps": True}, {"network": "b"}]
    made = cloud.run("POST", CREATE, node("tpu7x-2048", networkConfigs=networks))["response"]
    assert "acceleratorConfig" not in made
    endpoints = made["networkEndpoints"]
    addresses = [each["ipAddress"] for each in endpoints] + [
        e["accessConfig"]["externalIp"] for e in endpoints[::2]
    ]
    assert len(set(addresses)) == 256 * 3
    assert all(ipaddress.ip_address(each).is_loopback for each in addresses)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (node("v5p-12"), "was not found in zone"),
        (node(runtimeVersion=""), "RuntimeVersion"),
        (node(acceleratorConfig={"type": "V5P", "topology": "2x2x1"}), "Exactly one"),
        (node(networkConfig={}, networkConfigs=[{}]), "exclusive"),
        (node(schedulingConfig={"spot": True, "preemptible": True}), "At most one"),
        (node(labels={"k": "v1.2"}), "invalid character '.' at index 2 for key \"k\""),
        (node("v5p-16", dataDisks=[{"sourceDisk": f"projects/demo/zones/{ZONE}/disks/d"}]), "READ_ONLY"),
        (node(dataDisks=[{"sourceDisk": "projects/demo/zones/us-east5-a/disks/d"}]), "in zone"),
        (node(networkConfig={"subnetwork": "regions/us-west1/subnetworks/s"}), "Subnetwork"),
        (node(cidrBlock="10.0.0.0/24"), "/29"),
        (node(runDuration="1s"), 'Unknown name "runDuration"'),
    ],
)
def test_a_bad_node_is_refused(cloud, body, words):
    assert words in cloud.refused("POST", CREATE, body)
    assert cloud.objects() == []


def test_a_patch_replaces_only_what_the_mask_names(cloud):
    cloud.run("POST", CREATE, node(labels={"a": "1"}, tags=["t"], description="old"))
    path = f"{NODES}/a?updateMask=labels,tags,network_config.enable_external_ips"
    sent = {"labels": {"b": "2"}, "description": "new", "networkConfig": {"enableExternalIps": True}}
    cloud.ok("PATCH", path, sent)
    assert "unable to queue" in cloud.refused("PATCH", path, sent, 409)
    cloud.advance(1)
    read = cloud.read(f"{NODES}/a")
    assert (read["labels"], read["description"], "tags" in read) == ({"b": "2"}, "old", False)
    assert read["networkEndpoints"][0]["accessConfig"]["externalIp"].startswith("127.")
    assert "runtimeVersion" in cloud.refused("PATCH", f"{NODES}/a?updateMask=runtimeVersion", sent)


def test_a_stockout_on_start_leaves_the_node_stopped(cloud):
    cloud.run("POST", CREATE, node())
    cloud.ok("POST", f"{NODES}/a:stop", {})
    assert cloud.timeline("a", 2) == ["STOPPING", "STOPPED"]
    cloud.stock_out(ZONE)
    assert cloud.run("POST", f"{NODES}/a:start", {})["error"]["code"] == 8
    cloud.scenario.update_while_stopped = False
    assert "state STOPPED" in cloud.refused("PATCH", f"{NODES}/a?updateMask=tags", {})
    cloud.restock(ZONE)
    assert cloud.run("POST", f"{NODES}/a:start", {})["response"]["state"] == "READY"


def test_a_pod_cannot_be_stopped(cloud):
    cloud.run("POST", CREATE, node("v5p-16"))
    assert "pods" in cloud.refused("POST", f"{NODES}/a:stop", {})


def test_capacity_and_quota_are_allocated_and_released(cloud):
    cloud.scenario.zones = {ZONE: {"capacity": 4, "quota": 8}}
    cloud.run("POST", CREATE, node())
    assert "no more capacity" in cloud.run("POST", f"{NODES}?nodeId=b", node())["error"]["message"]
    assert cloud.states() == {"a": "READY"}
    assert "Limit: 16 in zone" in cloud.refused("POST", f"{NODES}?nodeId=b", node("v5p-16"), 429)
    cloud.run("DELETE", f"{NODES}/a")
    assert "response" in cloud.run("POST", f"{NODES}?nodeId=b", node())


def test_a_listed_reservation_outlasts_a_stockout_and_can_fill_up(cloud):
    reserved = node(schedulingConfig={"reserved": True})
    cloud.scenario.reservations = [{"name": "r", "zone": "us-east5-a"}]
    assert cloud.run("POST", CREATE, reserved)["error"] == {"code": 5, "message": "Reservation not found"}
    cloud.scenario.reservations = [{"name": "r", "zone": ZONE, "chips": 4}]
    cloud.stock_out(ZONE)
    assert "response" in cloud.run("POST", CREATE, reserved)
    assert cloud.run("POST", f"{NODES}?nodeId=b", reserved)["error"]["code"] == 9


def test_preemption_fails_the_create_and_the_node_stays(cloud):
    operation = cloud.ok("POST", CREATE, node(schedulingConfig={"spot": True}))
    cloud.preempt("a")
    assert cloud.timeline("a", 9) == ["PREEMPTED"]
    assert "state PREEMPTED" in cloud.poll(operation)["error"]["message"]


def test_a_preemptible_node_lasts_a_day(cloud):
    cloud.run("POST", CREATE, node(schedulingConfig={"preemptible": True}))
    cloud.advance(86400)
    assert cloud.states() == {"a": "PREEMPTED"}


def test_deleting_while_creating_is_a_switch(cloud):
    create = cloud.ok("POST", CREATE, node())
    cloud.refused("DELETE", f"{NODES}/a", status=409)
    cloud.scenario.delete_while_creating = True
    cloud.run("DELETE", f"{NODES}/a")
    assert (cloud.objects(), cloud.poll(create)["error"]["code"]) == ([], 1)


def test_lists_are_paged_over_all_zones_and_name_the_unreachable(cloud):
    for zone, name in [("us-east5-a", "a"), (ZONE, "b"), (ZONE, "c"), ("us-west1-a", "d")]:
        cloud.ok("POST", f"/v2/projects/demo/locations/{zone}/nodes?nodeId={name}", node())
    cloud.ok("POST", f"/v2/projects/other/locations/{ZONE}/nodes?nodeId=e", node())
    cloud.scenario.zones, cloud.scenario.page_size = {"us-west1-a": {"unreachable": True}}, 2
    everywhere = "/v2/projects/demo/locations/-/nodes"
    first = cloud.read(everywhere)
    cloud.remove("a")
    second = cloud.read(f"{everywhere}?pageToken={first['nextPageToken']}")
    assert [each["name"][-1] for each in first["nodes"] + second["nodes"]] == ["a", "b", "c"]
    assert second["unreachable"] == ["projects/demo/locations/us-west1-a"]
    assert "nextPageToken" not in second
    cloud.scenario.list_denied = True
    assert cloud.refused("GET", NODES, status=403).startswith("Permission 'tpu.nodes.list' denied on")


def test_a_zone_can_be_closed_or_lack_an_accelerator_type(cloud):
    cloud.scenario.zones = {ZONE: {"not_offered": ["v5p"]}, "us-east5-a": {"closed": True}}
    assert "not found in zone" in cloud.refused("POST", CREATE, node())
    cloud.refused("GET", f"{TPU}/acceleratorTypes/v5p-8", status=404)
    for zone in ("us-east5-a", "nowhere"):
        assert zone in cloud.refused("GET", f"/v2/projects/demo/locations/{zone}/nodes", status=403)
    cloud.scenario.only_listed_zones = True
    assert [each["locationId"] for each in cloud.read("/v2/projects/demo/locations")["locations"]] == [ZONE]


def test_the_create_limit_refills_on_the_minute(cloud):
    cloud.scenario.creates_per_minute = 1
    cloud.ok("POST", CREATE, node())
    assert "CreateNode requests per minute" in cloud.refused("POST", f"{NODES}?nodeId=b", node(), 429)
    cloud.advance(60)
    cloud.ok("POST", f"{NODES}?nodeId=b", node())


def test_guest_attributes_come_in_the_order_of_the_workers_asked_for(cloud):
    cloud.run("POST", CREATE, node("v5p-16"))
    cloud.set_guest_attribute("a", 1, "gate/chips", "4")
    asked = {"queryPath": "gate/", "workerIds": ["1", "0"]}
    answer = cloud.ok("POST", f"{NODES}/a:getGuestAttributes", asked)["guestAttributes"]
    assert [each["queryValue"] for each in answer] == [
        {"items": [{"namespace": "gate", "key": "chips", "value": "4"}]},
        {},
    ]


def test_a_node_can_drift_and_be_deleted_from_outside(cloud):
    name = cloud.run("POST", CREATE, node(labels={"a": "1"}))["response"]["name"]
    cloud.modify(name, {"labels": {"a": None, "b": "2"}})
    cloud.set_node_state(name, "REPAIRING", "UNHEALTHY_MAINTENANCE")
    read = cloud.read(f"{NODES}/a")
    assert (read["labels"], read["state"], read["health"]) == (
        {"b": "2"},
        "REPAIRING",
        "UNHEALTHY_MAINTENANCE",
    )
    assert cloud.get(name) == read
    cloud.remove(name)
    assert cloud.get(name) is None


@needs_shared
def test_every_published_type_has_its_topology_and_hosts():
    rows = [
        row for row in csv.DictReader(SHAPES.read_text().splitlines()) if row["default_for_type"] == "yes"
    ]
    assert len(rows) > 80
    found = [hardware.shape_of_type(row["accelerator_type"]) for row in rows]
    assert [(each.topology, each.hosts) for each in found] == [
        (row["topology"], int(row["hosts"])) for row in rows
    ]
