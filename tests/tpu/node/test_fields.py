"""Each field of a node: what is sent, what comes back, and what an edit does."""

import dataclasses

import pytest

from pulumi_hypercompute.catalog import shapes
from pulumi_hypercompute.core.schema.fields import Change, fields_of
from pulumi_hypercompute.tpu.node.spec import TpuNodeSpec
from tests.support.checks import writes
from tests.support.discovery import schema
from tests.tpu.helpers import KEY, NODE, REQUEST, SMALL, ZONE, settled, whole_life

AUTH = "https://www.googleapis.com/auth/"
NIC = {
    "network": "ml",
    "subnetwork": "east",
    "enable_external_ips": True,
    "can_ip_forward": True,
    "queue_count": 8,
}
NIC_SENT = {
    "network": "projects/demo/global/networks/ml",
    "subnetwork": "projects/demo/regions/us-east5/subnetworks/east",
    "enableExternalIps": True,
    "canIpForward": True,
    "queueCount": 8,
}
FULL = SMALL | {
    "name": "Full_node.1",
    "runtime_version": "tpu-vm-base",
    "description": 'two\nlines, "quoted" ',
    "labels": {"team": "größe", "empty": ""},
    "metadata": {"startup-script": " echo $HOME\n", "blank": ""},
    "tags": ["tpu"],
    "data_disks": [{"source_disk": "data", "mode": "READ_ONLY"}],
    "network_config": NIC,
    "cidr_block": "10.1.2.0/29",
    "service_account": {"email": "runner@demo.iam.gserviceaccount.com", "scopes": [f"{AUTH}bigquery"]},
    "shielded_instance_config": {"enable_secure_boot": True},
    "boot_disk_config": {"customer_encryption_key": {"kms_key_name": KEY}},
}
FULL_SENT = {
    "acceleratorType": "v6e-8",
    "runtimeVersion": "tpu-vm-base",
    "description": FULL["description"],
    "labels": FULL["labels"],
    "metadata": FULL["metadata"],
    "tags": ["tpu"],
    "dataDisks": [{"sourceDisk": f"projects/demo/zones/{ZONE}/disks/data", "mode": "READ_ONLY"}],
    "networkConfig": NIC_SENT,
    "cidrBlock": "10.1.2.0/29",
    "serviceAccount": {"email": "runner@demo.iam.gserviceaccount.com", "scope": [f"{AUTH}bigquery"]},
    "shieldedInstanceConfig": {"enableSecureBoot": True},
    "bootDiskConfig": {"customerEncryptionKey": {"kmsKeyName": KEY}},
}
TWO_NICS = {"zone": ZONE, "accelerator_type": "v5p-4x4x16", "network_configs": [NIC, {"network": "rdma"}]}


def node_in(body):
    node = body["tpu"]["nodeSpec"][0]["node"] if "tpu" in body else body
    return node | {"labels": {k: v for k, v in node["labels"].items() if not k.startswith("hypercompute-")}}


@pytest.mark.parametrize(("kind", "more"), [(NODE, {}), (REQUEST, {}), (REQUEST, {"wait_until": "queued"})])
def test_every_field_is_sent_and_comes_back(engine, kind, more):
    step, body = whole_life(engine, kind, FULL | more)
    assert node_in(body) == FULL_SENT
    assert {name: step.outputs[name] for name in FULL} == FULL


def test_every_field_is_read_from_a_node_that_is_not_ours(engine):
    got = engine.get(NODE, engine.up(NODE, "it", **FULL).id)
    rewritten = {
        "data_disks": [{"source_disk": FULL_SENT["dataDisks"][0]["sourceDisk"], "mode": "READ_ONLY"}],
        "network_config": NIC | {key: NIC_SENT[key] for key in ("network", "subnetwork")},
        "service_account": FULL["service_account"] | {"scopes": [f"{AUTH}bigquery", f"{AUTH}pubsub"]},
        "boot_disk_config": {"customer_encryption_key": {"kms_key_name": f"{KEY}/cryptoKeyVersions/1"}},
    }
    assert {name: got[name] for name in FULL} == FULL | rewritten


@pytest.mark.parametrize(("kind", "more"), [(NODE, {}), (REQUEST, {"wait_until": "queued"})])
def test_several_networks_and_a_chosen_topology(engine, kind, more):
    step, body = whole_life(engine, kind, TWO_NICS | more)
    node = node_in(body)
    assert node["networkConfigs"] == [NIC_SENT, {"network": "projects/demo/global/networks/rdma"}]
    assert node["acceleratorConfig"]["topology"] == "4x4x16"
    assert not node.keys() & {"networkConfig", "acceleratorType"}
    if kind == NODE:
        assert (len(step.outputs["worker_ips"]), len(step.outputs["network_endpoints"])) == (64, 128)


@pytest.mark.parametrize("capacity", ["spot", "preemptible", "reserved"])
def test_capacity_sets_one_flag(engine, capacity):
    assert whole_life(engine, NODE, SMALL | {"capacity": capacity})[1]["schedulingConfig"] == {capacity: True}


IN_PLACE = {
    "description": {"description": "for the sweep"},
    "labels": {"labels": {"team": "vision"}},
    "metadata": {"metadata": {"startup-script": "echo"}},
    "tags": {"tags": ["ssh"]},
    "dataDisks": {"data_disks": [{"source_disk": "data", "mode": "READ_ONLY"}]},
    "networkConfig.enableExternalIps": {"network_config": {"enable_external_ips": True}},
}


@pytest.mark.parametrize("kind", [NODE, REQUEST])
@pytest.mark.parametrize("mask", IN_PLACE)
def test_a_field_is_set_and_dropped_in_place_with_its_exact_mask(engine, cloud, kind, mask):
    base = SMALL | ({"node_count": 2} if kind == REQUEST else {})
    engine.up(kind, "it", **base)
    nodes = {row.name: cloud.get(row.name) for row in cloud.objects() if row.kind == "node"}
    for arguments in (base | IN_PLACE[mask], base):
        cloud.clear_requests()
        assert engine.up(kind, "it", **arguments).op == "update"
        sent = [(call.method, call.path, call.query["updateMask"]) for call in writes(cloud)]
        assert sent == [("PATCH", f"/v2/{name}", mask) for name in nodes]
        assert all((cloud.get(name) == node) == (arguments is base) for name, node in nodes.items())
        settled(engine, kind, arguments)


REPLACING = [
    {"name": "other"},
    {"project": "other"},
    {"zone": "us-east5-c"},
    {"accelerator_type": "v6e-4"},
    {"accelerator_type": None, "accelerator_config": {"type": "V5E", "topology": "2x4"}},
    {"runtime_version": "tpu-vm-next"},
    {"runtime_version": None},
    {"capacity": "spot"},
    {"scheduling_config": {"reserved": True}},
    {"network_config": NIC | {"network": "other"}},
    {"network_config": NIC | {"subnetwork": "other"}},
    {"network_config": NIC | {"can_ip_forward": False}},
    {"network_config": NIC | {"queue_count": 4}},
    {"network_config": {"enable_external_ips": True, "can_ip_forward": True, "queue_count": 8}},
    {"network_config": None, "network_configs": [NIC, NIC]},
    {"cidr_block": "10.1.3.0/29"},
    {"cidr_block": None},
    {"service_account": FULL["service_account"] | {"email": "default"}},
    {"service_account": FULL["service_account"] | {"scopes": ["cloud-platform"]}},
    {"service_account": None},
    {"shielded_instance_config": None},
    {"boot_disk_config": {"customer_encryption_key": {"kms_key_name": f"{KEY}2"}}},
    {"boot_disk_config": None},
]


@pytest.mark.parametrize("kind", [NODE, REQUEST])
def test_every_other_field_replaces_and_says_what_is_lost(engine, kind):
    engine.up(kind, "it", **FULL)
    for edit in REPLACING:
        step = engine.preview(kind, "it", **FULL | edit)
        assert (step.op, step.delete_first) == ("replace", True), edit
        assert "releases 8 running chips; they may not come back" in step.text
    fixed = {name for name, field in fields_of(TpuNodeSpec).items() if field.marker(Change) is Change.REPLACE}
    assert fixed <= {name for edit in REPLACING for name in edit}


@pytest.mark.parametrize(
    ("one", "other"), [("v5p-512", "v5p-4x4x16"), ("v5p-4x4x16", "v5p-512"), ("tpu7x-512", "tpu7x-4x4x16")]
)
def test_two_topologies_of_one_size_differ(engine, one, other):
    base = {"zone": ZONE, "runtime_version": "tpu-vm-base"}
    engine.up(NODE, "it", **base, accelerator_type=one)
    assert engine.preview(NODE, "it", **base, accelerator_type=other).op == "replace"


@pytest.mark.parametrize("kind", [NODE, REQUEST])
def test_a_new_default_runtime_replaces_nothing(engine, monkeypatch, kind):
    assert engine.up(kind, "it", **SMALL).outputs["runtime_version"] == "v2-alpha-tpuv6e"
    monkeypatch.setitem(
        shapes.GENERATIONS, "v6e", dataclasses.replace(shapes.GENERATIONS["v6e"], runtime="v3")
    )

    settled(engine, kind, SMALL)
    assert engine.up(kind, "it", **SMALL, tags=["a"]).outputs["runtime_version"] == "v2-alpha-tpuv6e"
    assert engine.up(kind, "new", **SMALL).outputs["runtime_version"] == "v3"


def test_a_new_script_waits_for_the_next_boot_and_keeps_ssh_keys(engine, cloud):
    node = engine.up(NODE, "it", **SMALL, metadata={"startup-script": "one"}).id
    cloud.modify(node, {"metadata": {"ssh-keys": "me:key"}})
    step = engine.up(NODE, "it", **SMALL, metadata={"startup-script": "two"})
    assert "takes effect only at the next boot" in step.text
    assert cloud.get(node)["metadata"] == {"startup-script": "two", "ssh-keys": "me:key"}


def paths_of(about, prefix=""):
    """Every leaf of a schema. A request's node is the Node schema over again."""
    about = about.get("items", about)
    if "$ref" not in about or prefix == "tpu.nodeSpec.node":
        return {prefix}
    inner = schema("tpu.v2", about["$ref"])["properties"].items()
    return {path for name, each in inner for path in paths_of(each, f"{prefix}.{name}".lstrip("."))} or {
        prefix
    }


def paths_in(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in paths_in(item, prefix)}
    inner = value.items() if isinstance(value, dict) else ()
    return {prefix} | {path for key, item in inner for path in paths_in(item, f"{prefix}.{key}".lstrip("."))}


NODE_OBSERVED = """
    name id state health healthDescription createTime apiVersion queuedResource multisliceNode protectionTier
    networkEndpoints.ipAddress networkEndpoints.port networkEndpoints.accessConfig.externalIp
    symptoms.workerId symptoms.details symptoms.symptomType upcomingMaintenance.windowStartTime
"""
NODE_LEFT_OUT = {
    "symptoms.createTime": "a symptom is reported as one line",
    **dict.fromkeys(
        (
            f"upcomingMaintenance.{name}"
            for name in (
                "canReschedule",
                "latestWindowStartTime",
                "maintenanceStatus",
                "type",
                "windowEndTime",
            )
        ),
        "v2 has no call that acts on maintenance, so only its start is reported",
    ),
}
REQUEST_OBSERVED = """
    name createTime state.state state.stateInitiator
    state.failedData.error.code state.failedData.error.message
"""
REQUEST_LEFT_OUT = {
    "guaranteed.minDuration": "it is no part of any of the four kinds of capacity",
    "state.failedData.error.details": "the message carries the reason",
    **dict.fromkeys(
        (
            f"state.{name}Data"
            for name in (
                "accepted",
                "active",
                "creating",
                "deleting",
                "provisioning",
                "suspended",
                "suspending",
            )
        ),
        "it has no fields",
    ),
}


@pytest.mark.parametrize(
    ("message", "kind", "programs", "observed", "left_out"),
    [
        (
            "Node",
            NODE,
            [FULL, TWO_NICS, *(SMALL | {"capacity": word} for word in ("spot", "preemptible", "reserved"))],
            NODE_OBSERVED,
            NODE_LEFT_OUT,
        ),
        (
            "QueuedResource",
            REQUEST,
            [
                SMALL | {"wait_until": "queued"} | more
                for more in (
                    {"capacity": "spot", "valid_until": "1h"},
                    {"capacity": "reserved", "valid_until": "2099-01-01T00:00:00Z"},
                    {"node_count": 2, "valid_after": "1h"},
                    {"valid_after": "2099-01-01T00:00:00Z"},
                    {"valid_after": "1h", "valid_until": "2h"},
                )
            ],
            REQUEST_OBSERVED,
            REQUEST_LEFT_OUT,
        ),
    ],
    ids=["Node", "QueuedResource"],
)
def test_every_field_of_the_api_is_sent_observed_or_left_out(
    engine, cloud, message, kind, programs, observed, left_out
):
    for index, arguments in enumerate(programs):
        engine.up(kind, f"it-{index}", **arguments)
    sent = {path for call in writes(cloud) for path in paths_in(call.body)}
    assert paths_of({"$ref": message}) - sent == {*observed.split(), *left_out}


def test_what_google_reports_about_a_node_is_an_output(engine, cloud):
    node = engine.up(NODE, "it", **SMALL, network_config={"enable_external_ips": True}).id
    reported = {
        "health": "UNHEALTHY_MAINTENANCE",
        "healthDescription": "A host is being serviced.",
        "symptoms": [{"workerId": "0", "symptomType": "LOW_MEMORY"}],
        "upcomingMaintenance": {"windowStartTime": "2099-01-01T00:00:00Z"},
        "multisliceNode": True,
        "queuedResource": "projects/1/locations/us-east5-b/queuedResources/q",
    }
    cloud.modify(node, reported)
    engine.refresh()
    live, (endpoint,) = cloud.get(node), cloud.get(node)["networkEndpoints"]
    expected = {
        "state": "READY",
        "health": "UNHEALTHY_MAINTENANCE",
        "health_description": "A host is being serviced.",
        "symptoms": ["worker 0: LOW_MEMORY"],
        "upcoming_maintenance": "2099-01-01T00:00:00Z",
        "multislice_node": True,
        "queued_resource": reported["queuedResource"],
        "protection_tier": "STANDARD",
        "api_version": "V2",
        "create_time": live["createTime"],
        "network_endpoints": [
            {
                "ip_address": endpoint["ipAddress"],
                "external_ip": endpoint["accessConfig"]["externalIp"],
                "port": 8470,
            }
        ],
    }
    assert {name: engine.outputs("it")[name] for name in expected} == expected
    assert "A host is being serviced." in engine.text
