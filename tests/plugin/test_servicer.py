"""What only the native host does: exact diffs, known outputs in a preview, and secrets on the wire."""

import json

import pytest

from tests.losses.cases import CASES
from tests.plugin.kit import NODE, OtherLanguage
from tests.support.engine import UNKNOWN, Engine, Failed
from tests.support.properties import some
from tests.support.secret_engine import in_clear, secret


@pytest.fixture
def engine(cloud):
    return Engine(cloud, host="native")


def test_a_diff_names_just_the_paths_that_change(engine):
    engine.up("TpuNode", "train", **NODE | {"labels": {"a_b": "1", "gone": "1", "same": "1"}})
    edit = {"labels": {"a_b": "2", "new-key": "1", "same": "1"}, "network_config": {"can_ip_forward": True}}
    assert engine.preview("TpuNode", "train", **NODE | edit).paths == {
        "labels.a_b": "UPDATE",
        "labels.gone": "DELETE",
        'labels["new-key"]': "ADD",
        "networkConfig.canIpForward": "UPDATE_REPLACE",
    }


def unknown_in(step):
    return {name for name, value in step.outputs.items() if UNKNOWN in json.dumps(value)}


def test_a_preview_keeps_the_addresses_for_a_new_label_and_not_for_a_stop(engine, cloud):
    engine.up("TpuNode", "train", **NODE)
    calls = len(cloud.requests)
    for labels in ({"a": "b"}, UNKNOWN):
        assert unknown_in(engine.preview("TpuNode", "train", **NODE | {"labels": labels})) == {"labels"}
    unknown = unknown_in(engine.preview("TpuNode", "train", **NODE, desired_state="stopped"))
    assert {"state", "worker_ips"} <= unknown
    assert not {"name", "zone", "create_time", "chips"} & unknown
    assert len(cloud.requests) == calls


@pytest.mark.parametrize("case", CASES, ids=str)
def test_whatever_a_preview_knows_is_what_the_update_returns(engine, case):
    arguments, edits = case.setup(engine)
    engine.up(case.kind, "it", **arguments)
    for edit in some(edits, 6, str(case)):
        edited = {key: value for key, value in (arguments | edit).items() if value is not None}
        try:
            if (preview := engine.preview(case.kind, "it", **edited)).op != "update":
                continue
            outputs, arguments = engine.up(case.kind, "it", **edited).outputs, edited
        except Failed:
            continue
        known = preview.outputs.keys() - unknown_in(preview) - {"__hc"}
        assert {name: outputs.get(name) for name in known} == {
            name: preview.outputs[name] for name in known
        }, edit


def test_a_secret_from_another_language_is_in_no_message_and_no_plain_state(cloud):
    engine = OtherLanguage(cloud)
    hidden = {
        "metadata": {"k": secret("made-up-token")},
        "network_config": secret({"subnetwork": "made-up-net"}),
    }
    engine.timeouts, cloud.scenario.durations.node_create = {"create": 1}, 10
    with pytest.raises(Failed, match="is in the state") as failure:
        engine.up("TpuNode", "train", **NODE, **hidden)
    shown = [str(failure.value), in_clear(engine.state["train"].outputs)]
    with pytest.raises(Failed, match="desired_state") as failure:
        engine.preview("TpuNode", "other", **NODE, desired_state=secret("made-up-state"))
    engine.timeouts = {}
    engine.up("TpuNode", "train", **NODE, **hidden)
    engine.refresh()
    shown += [
        str(failure.value),
        *map(in_clear, (engine.state["train"].inputs, engine.state["train"].outputs)),
    ]
    assert "made-up" not in json.dumps(shown)
    assert cloud.get(engine.state["train"].id)["metadata"]["k"] == "made-up-token"


def test_a_refresh_keeps_an_output_secret_that_the_program_made_so(engine):
    engine.up("TpuNode", "train", **NODE)
    outputs = engine.state["train"].outputs
    outputs["workerIps"] = secret(outputs["workerIps"])  # As additional_secret_outputs does.
    engine.refresh()
    assert engine.state["train"].outputs["workerIps"] == outputs["workerIps"]


def test_cancel_ends_a_wait_with_a_status_line_and_the_node_in_the_state(engine, cloud, monkeypatch):
    cloud.scenario.durations.node_create, sleep = 600, cloud.clock.sleep

    def cancelling(seconds):
        engine._plugin.servicer.Cancel(None, None)
        sleep(seconds)

    monkeypatch.setattr(cloud.clock, "sleep", cancelling)
    with pytest.raises(Failed, match="exists, and is in the state"):
        engine.up("TpuNode", "train", **NODE)
    assert "CREATING" in engine.status["train"]
    assert [row.state for row in cloud.objects()] == ["CREATING"]
    assert engine.state["train"].init_error


def test_cost_and_limits_reach_a_program_in_another_language(cloud):
    engine = OtherLanguage(cloud)
    engine.provider_config["allowedCapacities"] = "spot"
    with pytest.raises(Failed, match="allowedCapacities"):
        engine.preview("TpuNode", "train", **NODE)
    del engine.provider_config["allowedCapacities"]
    engine.preview("TpuNode", "train", **NODE)
    assert "$" in engine.costs[-1]
