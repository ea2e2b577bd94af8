"""Shorthand for the TPU tests."""

from pathlib import Path

import pytest

from tests.support.checks import writes

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the recordings are not part of the project")

NODE, REQUEST = "TpuNode", "TpuQueuedResource"
ZONE = "us-east5-b"
PARENT = f"projects/demo/locations/{ZONE}"
SMALL = {"zone": ZONE, "accelerator_type": "v6e-8"}
KEY = "projects/demo/locations/us-east5/keyRings/ring/cryptoKeys/boot"


def states(cloud):
    return {row.name.split("/", 3)[3]: row.state for row in cloud.objects()}


def settled(engine, kind, arguments, name="it"):
    """Asserts that a refresh changes no input, and that the preview after it is empty."""
    inputs = engine.state[name].inputs
    engine.refresh()
    assert engine.state[name].inputs == inputs
    step = engine.preview(kind, name, **arguments)
    assert step.op == "same", step.text


def whole_life(engine, kind, arguments):
    """Up, refresh, an empty preview and destroy. Returns the up, and the body that it sent."""
    engine.emulator.clear_requests()
    step = engine.up(kind, "it", **arguments)
    body = writes(engine.emulator)[0].body
    settled(engine, kind, arguments)
    engine.destroy()
    assert engine.emulator.objects() == []
    return step, body
