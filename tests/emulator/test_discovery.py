"""The emulator's calls beside Google's discovery documents, and the checker that other tests rely on."""

import json
import re
from pathlib import Path

import pytest

from pulumi_hypercompute.emulator import Exchange
from tests.emulator import make_fields
from tests.emulator.client import CLUSTERS, GROUPS, TPU, ZONE, node
from tests.support import discovery

PAGE = Path(__file__).parents[2] / "docs" / "emulated-calls.md"


def calls(api):
    """Each method's short id, with a request for it."""
    document = discovery.document(api)
    location = ZONE if api.startswith("tpu") else "us-east5"
    pending = [document]
    while pending:
        resource = pending.pop()
        pending += resource.get("resources", {}).values()
        for method in resource.get("methods", {}).values():
            path = "/" + document["servicePath"] + method.get("flatPath", method["path"])
            path = (
                path.replace("{locationsId}", location)
                .replace("{zone}", ZONE)
                .replace("{region}", "us-east5")
            )
            yield ".".join(method["id"].split(".")[-2:]), method["httpMethod"], re.sub("{[^}]*}", "x", path)


def listed(heading):
    section = PAGE.read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    rows = [[re.findall("`([^`]+)`", cell) for cell in line.split("|")[1:3]] for line in section.splitlines()]
    return {f"{kind}.{verb}" for kinds, verbs in filter(None, rows) for kind in kinds for verb in verbs}


@pytest.mark.parametrize(
    ("api", "heading"),
    [
        ("tpu.v2", "Cloud TPU"),
        ("tpu.v2alpha1", "Cloud TPU"),
        ("compute.v1", "Compute Engine"),
        ("hypercomputecluster.v1", "Hypercompute Cluster"),
    ],
)
def test_the_page_lists_what_is_emulated_and_all_else_answers_501(cloud, api, heading):
    served = set()
    for name, method, path in calls(api):
        answer = cloud.call(method, path)
        if answer.status == 501:
            assert "is not emulated" in answer.text
        else:
            served.add(name)
    alpha_only = {name for name, *_ in calls("tpu.v2alpha1")} - {name for name, *_ in calls("tpu.v2")}
    assert served == listed(heading) - (alpha_only if api == "tpu.v2" else set()) - (
        {"reservations.list"} if api == "tpu.v2" else set()
    )


def test_the_table_of_fields_is_as_the_documents_have_it():
    assert json.loads(make_fields.TABLE.read_text()) == make_fields.build()


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "answer", "words"),
    [
        ("POST", f"{TPU}/nodes/a:explode", {}, {}, None, "no such call"),
        ("PUT", f"{TPU}/nodes/a", {}, {}, None, "no such call"),
        ("POST", f"{TPU}/nodes", {"requestId": "r"}, node(), {}, "query.requestId: no such parameter"),
        ("POST", f"{TPU}/nodes", {}, node(runtime_version="r"), {}, "body.runtime_version: no such field"),
        ("POST", f"{TPU}/nodes", {}, node(labels={"a": 1}), {}, "body.labels.a: 1 is not of type string"),
        ("POST", f"{TPU}/nodes", {}, node(dataDisks=[{"mode": 1}]), {}, "mode: 1 is not one of"),
        ("PATCH", f"{CLUSTERS}/a", {"updateMask": "labels,orchestrator.pbs"}, {}, {}, "'orchestrator.pbs'"),
        ("POST", f"{GROUPS}/g/resize", {}, None, {}, "query.size: is required"),
        ("POST", f"{GROUPS}/g/resize", {"size": "4.0"}, None, {}, "query.size: '4.0'"),
        ("DELETE", f"{GROUPS}/g", {}, {"a": 1}, {}, "takes none"),
        ("GET", f"{GROUPS}/g", {}, None, {"id": 5}, "answer.id: 5 is not of type string"),
        ("GET", f"{TPU}/nodes/a", {}, None, {"createTime": "today"}, "format google-datetime"),
        (
            "GET",
            f"{TPU}/operations/o",
            {},
            None,
            {"response": {"@type": "type.googleapis.com/google.cloud.tpu.v2.Node", "state": "FINE"}},
            "answer.response.state",
        ),
    ],
)
def test_the_checker_finds_each_kind_of_mistake(method, path, query, body, answer, words):
    exchange = Exchange(method, path, query, {}, body, 0 if answer is None else 200, answer, 0)
    (problem,) = discovery.problems(exchange)
    assert words in problem
