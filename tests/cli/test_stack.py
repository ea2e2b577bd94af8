"""Reading a stack's state, as the commands do."""

import json
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from pulumi_hypercompute.cli.stack import DeployedStack, Pulumi
from pulumi_hypercompute.errors import HypercomputeError, RefusedError

EMULATED = {"HYPERCOMPUTE_EMULATOR_HOST": "127.0.0.1:1"}


def entries(folder="format-1"):
    state = Path(__file__).parents[1] / "stored" / folder / "state.json"
    return json.loads(state.read_bytes())["deployment"]["resources"]


def test_a_slice_is_found_by_its_own_name():
    found = DeployedStack({}, entries(), EMULATED).find("slice")
    assert (found.kind, found.in_slice, found.stored.id) == ("InstanceGroup", True, found.id)


@pytest.mark.parametrize(
    ("name", "kinds", "message"),
    [
        ("slise", (), 'no resource named "slise".\nDid you mean "slice"?'),
        ("zzz", ("Cluster",), "It has lab."),
        ("lab", ("TpuNode", "Fleet"), '"lab" is of the kind Cluster.\nThis command takes TpuNode, Fleet.'),
    ],
)
def test_a_wrong_name_says_what_the_stack_has(name, kinds, message):
    with pytest.raises(HypercomputeError) as caught:
        DeployedStack({}, entries(), EMULATED).find(name, kinds)
    assert message in str(caught.value)


@pytest.mark.parametrize(("environ", "hint"), [({}, "hypercompute sandbox --"), (EMULATED, "pass --cwd")])
def test_a_forgotten_sandbox_is_suggested(tmp_path, monkeypatch, environ, hint):
    (tmp_path / ".hypercompute/sandbox").mkdir(parents=True)
    monkeypatch.setattr(Pulumi, "run", lambda *_: CompletedProcess([], 255, "", "error: no stack selected"))
    with pytest.raises(HypercomputeError, match="failed: no stack selected") as caught:
        Pulumi(tmp_path, None, environ).config()
    assert hint in caught.value.hint


def test_a_name_that_two_resources_share_needs_a_urn():
    state = entries()
    (lab,) = (each for each in state if each["urn"].endswith("::lab"))
    twin = lab | {"urn": lab["urn"].replace("::pulumi-python", "::my:index:Site$pulumi-python")}
    stack = DeployedStack({}, [*state, twin, lab | {"delete": True}], EMULATED)
    with pytest.raises(HypercomputeError, match='2 resources named "lab"'):
        stack.find("lab")
    assert stack.find(twin["urn"]).entry == twin


def test_secrets_are_read_in_clear_and_kept_out_of_messages():
    state = entries("format-1-every-key")
    (node, *_) = (each for each in DeployedStack({}, state, EMULATED).resources if each.meta.secrets)
    value = node.outputs
    for key in node.meta.secrets[0].split("."):
        value = value[key]
    assert node.stored.spec and "plaintext" not in json.dumps(node.outputs)
    assert "[secret]" in node.redact(f"Google said {value}") and json.dumps(value) not in repr(node)


def test_a_stack_from_the_emulator_is_refused_without_it():
    with pytest.raises(RefusedError, match="made on the emulator"):
        DeployedStack({}, entries(), {})
