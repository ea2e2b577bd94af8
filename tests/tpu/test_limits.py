"""Google's limits of size are checked before anything is deleted, and the emulator enforces them."""

import pytest
import requests

from tests.support.checks import failure, writes
from tests.support.engine import UNKNOWN
from tests.tpu.helpers import NODE, PARENT, REQUEST, SMALL, ZONE

KIB = 1024


def disks(count):
    return [
        {"source_disk": f"projects/demo/zones/{ZONE}/disks/d{n}", "mode": "READ_ONLY"} for n in range(count)
    ]


def sized(extra):
    """Each limit's argument and field of the API, at the limit plus `extra`."""
    tags = [f"t{n}" for n in range(64 + extra)]
    value = {"a": "é" * (128 * KIB) + "x" * extra}
    total = {"a": "x" * (256 * KIB), "b": "x" * (256 * KIB - 2 + extra)}
    labels = {f"l{n}": "" for n in range(64 + extra)}
    sent = [{"sourceDisk": disk["source_disk"], "mode": disk["mode"]} for disk in disks(127 + extra)]
    return {
        "metadata.a": ({"metadata": value}, {"metadata": value}),
        "metadata": ({"metadata": total}, {"metadata": total}),
        "tags": ({"tags": tags}, {"tags": tags}),
        "labels": ({"labels": dict(list(labels.items())[2:])}, {"labels": labels}),
        "data_disks": ({"data_disks": disks(127 + extra)}, {"dataDisks": sent}),
        "network_configs": (
            {"network_configs": [{}] * (16 + extra)},
            {"networkConfigs": [{}] * (16 + extra)},
        ),
    }


@pytest.mark.parametrize(("kind", "path"), [*((NODE, path) for path in sized(0)), (REQUEST, "metadata")])
def test_a_successor_past_a_limit_is_refused_before_the_delete(engine, cloud, kind, path):
    engine.up(kind, "it", **SMALL | sized(0)[path][0])
    cloud.clear_requests()
    refusal = failure(engine.up, kind, "it", **SMALL | sized(1)[path][0] | {"capacity": "spot"})
    assert refusal.startswith(f"{path}: ") and len(refusal) < 300 and writes(cloud) == []


@pytest.mark.parametrize("path", sized(0))
def test_the_emulator_refuses_a_node_past_a_limit(cloud, path):
    def status(extra):
        node = {"acceleratorType": "v6e-8", "runtimeVersion": "v2-alpha-tpuv6e"} | sized(extra)[path][1]
        return requests.post(
            f"{cloud.url}/v2/{PARENT}/nodes?nodeId=n{extra}", json=node, timeout=30
        ).status_code

    assert (status(0), status(1)) == (200, 400)


def test_an_unknown_value_does_not_hide_a_known_one_that_is_too_large(engine):
    metadata = {"a": UNKNOWN, "b": "x" * (256 * KIB + 1)}
    assert "metadata.b: it has 262,145 bytes" in failure(
        engine.preview, NODE, "it", **SMALL, metadata=metadata
    )


def test_a_size_that_a_stored_node_already_has_is_only_warned_about(engine):
    engine.up(NODE, "it", **SMALL)
    saved, tags = engine.state["it"], sized(1)["tags"][0]
    saved.inputs, saved.outputs = saved.inputs | tags, saved.outputs | tags
    step = engine.preview(NODE, "it", **SMALL, **tags)
    assert step.op == "same" and "tags: it has 65 entries" in step.text


def test_nothing_is_deleted_for_node_names_that_may_be_too_long(engine):
    named = SMALL | {"name": "n" * 62}
    engine.up(REQUEST, "one", **named)
    assert "has 64 characters" in failure(engine.preview, REQUEST, "one", **named, node_count=2)

    named = SMALL | {"name": "m" * 62, "node_count": 2}
    assert "has 64 characters" in engine.up(REQUEST, "two", **named).text
    assert engine.preview(REQUEST, "two", **named, capacity="spot").op == "replace"


@pytest.mark.parametrize(("kind", "capacity"), [(NODE, "spot"), (REQUEST, "spot"), (REQUEST, "flex-start")])
def test_capacity_that_needs_an_allowlist_is_warned_about_and_can_be_refused(engine, cloud, kind, capacity):
    ironwood = SMALL | {"accelerator_type": "tpu7x-8", "runtime_version": "v2-alpha-tpuv7"}
    assert "allowlist" in engine.up(kind, "allowed", **ironwood, capacity=capacity).text
    cloud.scenario = cloud.scenario.model_copy(update={"allowlists": True})
    assert "does not have permission" in failure(engine.up, kind, "it", **ironwood, capacity=capacity)
    assert "allowlist" not in engine.up(kind, "on-demand", **ironwood).text


def test_a_queue_count_must_fit_the_apis_integer(engine):
    refusal = failure(engine.preview, NODE, "it", **SMALL, network_config={"queue_count": 2**31})
    assert refusal.startswith("network_config.queue_count = 2147483648")
