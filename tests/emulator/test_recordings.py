"""The emulator's answers beside those recorded from the real services."""

import json
import re

import pytest

from pulumi_hypercompute.emulator import Fault
from tests.emulator import client
from tests.emulator.client import COMPUTE, GROUPS, REGIONAL, TPU, ZONE, Cloud

RECORDED = client.SHARED / "recorded"
pytestmark = client.needs_shared

# The recorder strips the first two. The others are newer than the recordings.
ADDED = {"done", "cancelRequested", "protectionTier", "onFailedHealthCheck"}
ADDED_BY_FILE = {
    "mig-regional-list": "allInstancesConfig instanceLifecyclePolicy satisfiesPzi satisfiesPzs standbyPolicy "
    "targetStoppedSize targetSuspendedSize",
}
# Autoscalers are not emulated, and the emulator's one warning carries no data.
LEFT_OUT = {"autoscaler", "data"}


def recorded(name):
    return json.loads(next(RECORDED.glob(f"*/{name}.json")).read_text())


def shape(value, ignored, path=""):
    if isinstance(value, dict):
        children = [(f"{path}.{key}", item) for key, item in value.items() if key not in ignored]
    else:
        children = [(f"{path}[]", item) for item in value] if isinstance(value, list) else []
    kind = value if path.endswith((".@type", ".kind", ".reason", ".verb")) else type(value).__name__
    return {f"{path}: {kind}"}.union(*(shape(item, ignored, place) for place, item in children))


def tpu_answers(cloud):
    create, sent = f"{TPU}/nodes?nodeId=a", recorded("node_create_request")
    yield "rebuilt_error_404", cloud.send("GET", f"{TPU}/nodes/a")[1]
    yield "rebuilt_error_403_location", cloud.send("GET", "/v2/projects/demo/locations/nowhere/nodes")[1]
    yield "rebuilt_error_400_type_not_in_zone", cloud.send("POST", create, client.node("v5litepod-3"))[1]
    yield "rebuilt_accelerator_type", cloud.read(f"{TPU}/acceleratorTypes/v5litepod-8")
    yield "operation_create_pending", (operation := cloud.ok("POST", create, sent))
    cloud.advance(60)
    yield "operation_create_done", cloud.poll(operation)
    yield "node_get", cloud.read(f"{TPU}/nodes/a")
    yield "rebuilt_error_409_exists", cloud.send("POST", create, sent)[1]
    yield (
        "operation_update_done",
        cloud.run("PATCH", f"{TPU}/nodes/a?updateMask=description", {"description": "d"}),
    )
    yield "operation_delete_done", cloud.run("DELETE", f"{TPU}/nodes/a")
    operation = cloud.ok("POST", create, sent)
    cloud.preempt("a")
    yield "operation_error_preempted", cloud.poll(operation)["error"]
    cloud.remove("a")
    cloud.stock_out(ZONE)
    yield "operation_error_stockout", cloud.run("POST", create, sent)["error"]
    for zone, name in (("us-east5-a", "reservation_not_found"), (ZONE, "reserved_capacity")):
        cloud.scenario.reservations = [{"name": "r", "zone": zone, "chips": 0}]
        reserved = client.node(schedulingConfig={"reserved": True})
        yield f"operation_error_{name}", cloud.run("POST", create, reserved)["error"]
    cloud.set_quota(ZONE, 0)
    yield "error_429_quota", cloud.send("POST", create, sent)[1]


def compute_answers(cloud):
    templates, template = f"{COMPUTE}/global/instanceTemplates", client.template("e2-micro")
    template["properties"]["disks"][0]["interface"] = "SCSI"
    template["properties"]["disks"][0]["initializeParams"]["diskType"] = "pd-standard"
    group = client.plain_group(instanceTemplate="global/instanceTemplates/t")
    yield "error-404-template", cloud.send("GET", f"{templates}/t")[1]
    yield "mig-list-empty", cloud.read(GROUPS)
    yield "operation-template-insert-done", cloud.run("POST", templates, template)
    yield "template-global", cloud.read(f"{templates}/t")
    yield "operation-mig-insert-done", cloud.run("POST", GROUPS, group)
    yield "mig-zonal-stable", cloud.read(f"{GROUPS}/g")
    healing = {
        "autoHealingPolicies": [{"healthCheck": "h", "initialDelaySec": 1}],
        "updatePolicy": {"type": "PROACTIVE"},
    }
    cloud.ok("PATCH", f"{GROUPS}/g", healing)
    yield "mig-zonal-unstable", cloud.read(f"{GROUPS}/g")
    cloud.advance(60)
    same = {"instanceTemplate": group["instanceTemplate"]}
    yield "operation-done-with-warning", cloud.run("POST", f"{GROUPS}/g/setInstanceTemplate", same)
    cloud.scenario.in_use_fails_in_operation = True
    yield "operation-done-in-use", cloud.run("DELETE", f"{templates}/t")
    cloud.inject(Fault("operation-fails"))
    yield "operation-done-with-error", cloud.run("DELETE", f"{GROUPS}/g?requestId={'1' * 32}")
    yield "operation-mig-delete-done", cloud.run("DELETE", f"{GROUPS}/g")
    cloud.run("POST", f"{REGIONAL}/instanceGroupManagers", group | {"namedPorts": [{"name": "p", "port": 1}]})
    yield "mig-regional-list", cloud.read(f"{REGIONAL}/instanceGroupManagers")
    cloud.run("DELETE", f"{REGIONAL}/instanceGroupManagers/g")
    yield "operation-template-delete-running", cloud.ok("DELETE", f"{templates}/t")


@pytest.fixture(scope="module")
def answers():
    with Cloud() as cloud:
        return dict([*tpu_answers(cloud), *compute_answers(cloud)])


def test_every_recorded_answer_has_the_shape_of_ours(answers):
    assert {path.stem for path in RECORDED.glob("*/*.json")} == {*answers, "node_create_request"}
    differences = {}
    for name, ours in answers.items():
        ignored = {*ADDED, *LEFT_OUT, *ADDED_BY_FILE.get(name, "").split()}
        differences[name] = shape(ours, ignored) ^ shape(recorded(name), ignored)
    assert {name: found for name, found in differences.items() if found} == {}


def test_operation_errors_have_the_recorded_code_and_words(answers):
    def general(error):
        return error["code"], re.sub(r"0x\w+|us-\w+-\w", "", error["message"])

    names = [name for name in answers if name.startswith("operation_error")]
    assert [general(answers[name]) for name in names] == [general(recorded(name)) for name in names]
