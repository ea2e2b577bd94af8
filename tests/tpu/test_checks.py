"""What preview refuses, warns about, and lets pass while a value is unknown."""

import copy

import pytest

from tests.support.checks import failure
from tests.support.engine import UNKNOWN
from tests.tpu.helpers import KEY, NODE, REQUEST, SMALL, ZONE

FAR_DISK = {"source_disk": "projects/demo/zones/europe-west4-a/disks/data", "mode": "READ_ONLY"}
NEAR_DISK = {"source_disk": f"projects/demo/zones/{ZONE}/disks/data", "mode": "READ_ONLY"}
EAST_SUBNET = {"subnetwork": "projects/demo/regions/us-east5/subnetworks/ml"}
TWO_ZONES = {"zone": None, "zones": [ZONE, "europe-west4-a"]}


def config(kind, topology):
    return {"accelerator_config": {"type": kind, "topology": topology}}


EITHER = [
    ({"accelerator_type": "v6e-7"}, 'accelerator_type = "v6e-7"', '"v6e-4" or "v6e-8"'),
    ({"accelerator_type": "v5p-4"}, 'accelerator_type = "v5p-4"', "cores, two to a chip"),
    ({"accelerator_type": "v6e"}, 'accelerator_type = "v6e"', 'such as "v6e-4"'),
    ({"accelerator_type": None}, "accelerator_type", "or an accelerator_config"),
    (config("v6e", "4x4"), 'accelerator_type = "v6e-8"', 'means "v6e-16"'),
    (config("v6e", "3x3"), 'accelerator_config.topology = "3x3"', 'did you mean "2x4"'),
    (config("v5p", "4x4"), 'accelerator_config.topology = "4x4"', 'did you mean "2x2x4"'),
    (config("v6e", "4x4x4"), 'accelerator_config.topology = "4x4x4"', 'did you mean "8x8"'),
    (config("v6e", "big"), 'accelerator_config.topology = "big"', "two or three axes"),
    ({"accelerator_type": "v9-8"}, "runtime_version", "name the image"),
    ({"name": "my node"}, 'name = "my node"', 'try "my-node"'),
    ({"name": "a/../b"}, 'name = "a/../b"', 'try "a-b"'),
    ({"zone": "us-east5"}, 'zone = "us-east5"', '"us-east5-a"'),
    ({"zone": None}, "zone", "gcp:zone"),
    ({"labels": {"version": "v1.2"}}, 'labels.version = "v1.2"', 'try "v1-2"'),
    ({"labels": {"Team": "a"}}, '"Team"', 'try "team"'),
    ({"tags": "ssh"}, 'tags = "ssh"', "give a list"),
    ({"description": "x" * 513}, "description", "512"),
    ({"cidr_block": "10.0.0.0/24"}, 'cidr_block = "10.0.0.0/24"', "/29"),
    ({"capacity": "spott"}, 'capacity = "spott"', 'did you mean "spot"'),
    ({"capacity": "spot", "scheduling_config": {"reserved": True}}, 'capacity = "spot"', "only one"),
    ({"scheduling_config": {"reserved": True, "spot": True}}, "scheduling_config.reserved", "keep one"),
    ({"network_config": {"network": "a"}, "network_configs": [{}]}, "network_configs", "only one"),
    ({"network_config": {"enableExternalIps": True}}, "enableExternalIps", '"enable_external_ips"'),
    ({"network_config": {"enable_external_ips": "maybe"}}, '= "maybe"', "true or false"),
    ({"acceleratorType": "v6e-8"}, "acceleratorType", 'did you mean "accelerator_type"'),
    ({"lables": {}}, "lables", 'did you mean "labels"'),
    ({"spot": True}, "spot", 'capacity="spot"'),
    (
        {"accelerator_type": "v6e-16", "data_disks": [{"source_disk": "d"}]},
        '.mode = "READ_WRITE"',
        "READ_ONLY",
    ),
    ({"data_disks": [FAR_DISK]}, "data_disks.0.source_disk", "another zone"),
    ({"data_disks": [NEAR_DISK, {"source_disk": "data"}]}, 'data_disks.1.source_disk = "data"', "only once"),
    ({"data_disks": [{}]}, "data_disks.0.source_disk", "required"),
    ({"zone": "us-east1-d", "network_config": EAST_SUBNET}, "network_config.subnetwork", "another region"),
]
NODES = [
    ({"capacity": "flex-start"}, 'capacity = "flex-start"', "TpuQueuedResource"),
    ({"reservation": "q3"}, "reservation", "TpuQueuedResource"),
    ({"zones": [ZONE]}, "zones", "only one"),
    (TWO_ZONES | {"data_disks": [NEAR_DISK]}, "europe-west4-a cannot attach", "by_zone"),
    (TWO_ZONES | {"network_config": EAST_SUBNET}, "europe-west4-a cannot use", "by_zone"),
    (
        TWO_ZONES | {"by_zone": {ZONE: {"data_disks": [FAR_DISK]}}},
        f"by_zone.{ZONE}.data_disks.0",
        "another zone",
    ),
    (TWO_ZONES | {"by_zone": {"us-west4-a": {}}}, 'by_zone = "us-west4-a"', "add it to zones"),
    ({"desired_state": "stopped", "capacity": "spot"}, 'desired_state = "stopped"', "spot node"),
    ({"desired_state": "stopped", "accelerator_type": "v6e-16"}, 'desired_state = "stopped"', "4 hosts"),
]
REQUESTS = [
    ({"node_count": 0}, "node_count = 0", "1 to 256"),
    ({"node_count": 2.5}, "node_count = 2.5", "whole number"),
    ({"node_count": 2, "node_id": "a"}, 'node_id = "a"', "node_id_prefix"),
    ({"node_id_prefix": "a"}, 'node_id_prefix = "a"', "node_id"),
    ({"node_count": 2, "data_disks": [{"source_disk": "d"}]}, "2 hosts cannot all write", "READ_ONLY"),
    ({"capacity": "preemptible"}, 'capacity = "preemptible"', '"spot"'),
    ({"capacity": "spot", "reservation": "q3"}, 'reservation = "q3"', 'capacity="reserved"'),
    ({"reservation": "zones/us-west4-a/reservations/q3"}, "reservation = ", "another zone"),
    ({"max_run_duration": "4h"}, 'max_run_duration = "4h"', 'capacity="flex-start"'),
    ({"capacity": "flex-start", "max_run_duration": "8d"}, 'max_run_duration = "8d"', '"7d"'),
    ({"valid_until": "next week"}, 'valid_until = "next week"', '"7d"'),
    ({"valid_until": "2099-01-01T00:00:00"}, "valid_until = ", "with its zone"),
    ({"valid_until": "-1h"}, 'valid_until = "-1h"', '"7d"'),
    ({"valid_after": "999999w"}, 'valid_after = "999999w"', "ten years"),
    ({"valid_until": "0s"}, 'valid_until = "0s"', "later than the time of creation"),
    ({"valid_until": "1h", "valid_after": "2h"}, 'valid_until = "1h"', "later than valid_after"),
    ({"wait_until": "queue"}, 'wait_until = "queue"', 'did you mean "queued"'),
    ({"zones": [ZONE]}, "zones", "TpuNode"),
    ({"desired_state": "stopped"}, "desired_state", "cannot stop"),
]


@pytest.mark.parametrize(
    ("kind", "cases"), [(NODE, EITHER + NODES), (REQUEST, EITHER + REQUESTS)], ids=[NODE, REQUEST]
)
def test_bad_input_is_refused_with_field_value_and_fix(engine, cloud, kind, cases):
    for edit, fault, fix in cases:
        (line,) = failure(engine.preview, kind, "it", **SMALL | edit).splitlines()
        assert fault in line and fix in line, edit
    assert cloud.requests == []


def test_every_fault_is_reported_at_once(engine):
    faults = {"accelerator_type": "v6e-7", "labels": {"a": "B"}, "node_count": 0, "valid_until": "soon"}
    assert len(failure(engine.preview, REQUEST, "it", **SMALL | faults).splitlines()) == 4


@pytest.mark.parametrize(
    ("kind", "edit", "warning"),
    [
        (NODE, {"runtime_version": "tpu-ubuntu2204-base"}, 'may find no TPU; use "v2-alpha-tpuv6e"'),
        (NODE, {"runtime_version": "home-made"}, "sent as written"),
        (NODE, {"accelerator_type": "v9-8", "runtime_version": "next"}, "does not know the generation"),
        (NODE, {"accelerator_type": "v5p-4x4x8_twisted"}, '"_twisted"'),
        (REQUEST, {"valid_until": "2020-01-01T00:00:00Z"}, "this time has passed"),
        (REQUEST, {"renew": True}, "only flex-start"),
    ],
)
def test_what_is_merely_doubtful_gets_a_warning(engine, kind, edit, warning):
    assert warning in engine.preview(kind, "it", **SMALL | edit).text


def test_preview_shows_chips_not_cores(engine):
    inputs = engine.preview(NODE, "it", zone=ZONE, accelerator_type="v5p-8").inputs
    assert (inputs["chips"], inputs["hosts"], inputs["accelerator_config"]["topology"]) == (4, 1, "2x2x1")


RICH = {
    "name": "rich",
    "project": "demo",
    "accelerator_type": "v6e-8",
    **config("V6E", "2x4"),
    "runtime_version": "v2-alpha-tpuv6e",
    "description": "text",
    "labels": {"team": "a"},
    "metadata": {"startup-script": "echo"},
    "tags": ["ssh"],
    "cidr_block": "10.0.0.0/29",
    "service_account": {"email": "a@b.c", "scopes": ["cloud-platform"]},
    "shielded_instance_config": {"enable_secure_boot": True},
    "boot_disk_config": {"customer_encryption_key": {"kms_key_name": KEY}},
    "deletion_policy": "DELETE",
}
ATTACHED = {"data_disks": [NEAR_DISK], "network_config": EAST_SUBNET | {"enable_external_ips": True}}
PROGRAMS = {
    "node": (NODE, RICH | ATTACHED | {"zone": ZONE, "capacity": "on-demand", "desired_state": "stopped"}),
    "zones": (
        NODE,
        RICH
        | {"zones": [ZONE, "us-east1-d"], "by_zone": {ZONE: ATTACHED}, "retry_stockouts": True}
        | {"scheduling_config": {"spot": True}, "network_configs": [{"network": "a"}, {"network": "b"}]},
    ),
    "request": (
        REQUEST,
        RICH
        | ATTACHED
        | {"zone": ZONE, "reservation": "q3", "node_count": 2, "node_id_prefix": "p", "wait_until": "ready"}
        | {"valid_after": "1s", "valid_until": "7d"},
    ),
    "flex": (
        REQUEST,
        SMALL | {"capacity": "flex-start", "max_run_duration": "4h", "renew": True, "node_id": "n"},
    ),
}


def with_one_unknown(value, path=()):
    """Each way to make one part of `value` unknown."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for where, part in [((*path, key), UNKNOWN), *with_one_unknown(value[key], (*path, key))]:
            changed = copy.copy(value)
            changed[key] = part
            yield where, changed


@pytest.mark.parametrize("case", PROGRAMS)
def test_an_unknown_at_any_depth_skips_only_its_own_checks(engine, cloud, case):
    kind, arguments = PROGRAMS[case]
    engine.up(kind, "it", **arguments)
    cloud.clear_requests()
    in_place = {
        "description",
        "labels",
        "metadata",
        "tags",
        "data_disks",
        "desired_state",
        "enable_external_ips",
    }
    local = {"wait_until", "renew", "retry_stockouts", "deletion_policy", "valid_after", "valid_until"}
    for where, partly in with_one_unknown(arguments):
        assert engine.preview(kind, "new", **partly).text == "", where
        assert "lables" in failure(engine.preview, kind, "new", **partly, lables={}), where
        step = engine.preview(kind, "it", **partly)
        assert "will be replaced" not in step.text, where
        if set(where) & (in_place | local):
            assert step.op == "update", where
        elif where[0] in ("name", "zone", "runtime_version", "cidr_block", "service_account", "node_count"):
            assert step.op == "replace" and "may be replaced" in step.text, where
    assert cloud.requests == []


@pytest.mark.parametrize(
    ("kind", "edit", "fault"),
    [
        (
            NODE,
            {"zone": UNKNOWN, "accelerator_type": "v6e-16", "data_disks": [{"source_disk": "d"}]},
            "READ_ONLY",
        ),
        (NODE, {"accelerator_type": "v6e-16", "data_disks": [{"source_disk": UNKNOWN}]}, "READ_ONLY"),
        (NODE, {"accelerator_type": UNKNOWN, "data_disks": [UNKNOWN, FAR_DISK]}, "another zone"),
        (NODE, {"zone": None, "zones": [UNKNOWN, ZONE], "data_disks": [FAR_DISK]}, "another zone"),
        (NODE, {"project": UNKNOWN, "data_disks": [FAR_DISK]}, "another zone"),
        (NODE, {"labels": {"a": UNKNOWN, "b": "B"}}, "labels.b"),
        (NODE, {"capacity": UNKNOWN, "accelerator_type": "v6e-16", "desired_state": "stopped"}, "4 hosts"),
        (REQUEST, {"node_count": UNKNOWN, "data_disks": [FAR_DISK]}, "another zone"),
        (REQUEST, {"zone": UNKNOWN, "node_count": 2, "data_disks": [{"source_disk": "d"}]}, "READ_ONLY"),
    ],
)
def test_a_fault_beside_an_unknown_is_still_found(engine, kind, edit, fault):
    assert fault in failure(engine.preview, kind, "it", **SMALL | edit)
