"""Older state is migrated as it is read, and only newer state is refused."""

import pytest

from pulumi_hypercompute.engine import state
from tests.support.engine import Failed

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8", "description": "first"}


def rename_shape(kind, props):
    assert kind == "TpuNode"
    return {("accelerator_type" if key == "shape" else key): value for key, value in props.items()}


def flatten_owner(kind, props):
    assert props["__hc"]["format"] == 2
    return props | {"__hc": props["__hc"] | {"owner": props["__hc"]["owner"]["key"]}}


@pytest.fixture
def old(engine, monkeypatch):
    """A node that is stored two formats ago, when an argument and the owner were spelt otherwise."""
    engine.up("TpuNode", "train", **NODE)
    saved = engine.state["train"]
    for props in (saved.inputs, saved.outputs):
        props["shape"] = props.pop("accelerator_type")
        props["__hc"] |= {"format": 1, "owner": {"key": props["__hc"]["owner"]}}
    monkeypatch.setattr(state, "FORMAT", 3)
    monkeypatch.setattr(state, "MIGRATIONS", {1: rename_shape, 2: flatten_owner})
    return engine


def test_every_older_format_has_a_migration():
    assert sorted(state.MIGRATIONS) == list(range(1, state.FORMAT))


def test_older_state_previews_no_change(old):
    step = old.preview("TpuNode", "train", **NODE)
    assert (step.op, step.inputs["__hc"]["format"]) == ("same", 3)


def test_a_refresh_stores_the_current_format(old):
    old.refresh()
    outputs = old.outputs("train")
    assert (outputs["__hc"]["format"], outputs["accelerator_type"]) == (3, "v6e-8")
    assert "shape" not in outputs


def test_older_state_is_updated_in_place(old):
    step = old.up("TpuNode", "train", **NODE | {"description": "second"})
    assert (step.op, step.outputs["__hc"]["format"]) == ("update", 3)
    assert old.emulator.get(step.id)["description"] == "second"


def test_older_state_is_destroyed(old):
    old.destroy()
    assert old.emulator.objects() == []


def test_only_the_missing_steps_run(old):
    saved = old.state["train"]
    for props in (saved.inputs, saved.outputs):
        props["accelerator_type"], props["shape"] = props["shape"], "v5p-8"
        props["__hc"]["format"] = 2
    assert old.preview("TpuNode", "train", **NODE).op == "same"


def test_newer_state_is_refused(old):
    old.outputs("train")["__hc"]["format"] = 4
    with pytest.raises(Failed, match=r"Cannot delete TPU node .*format 4, from a newer release"):
        old.destroy()
    assert len(old.emulator.objects()) == 1
