"""An upgrade changes nothing, for every kind, in stacks that an earlier release deployed."""

import shutil
from pathlib import Path

import pytest

from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.stored.record import recordings
from tests.support.checks import writes
from tests.support.engine import Engine, Saved
from tests.support.samples import cloud_kinds

RECORDINGS = recordings(Path(__file__).parent)


@pytest.fixture(params=RECORDINGS, ids=lambda each: f"{each[0].name}-{each[1]['name']}")
def upgraded(request, tmp_path):
    folder, stack = request.param
    file = shutil.copy(folder / "cloud.json", tmp_path)
    with Emulator(clock=ManualClock(stack["time"]), scenario=Scenario.instant(), state_file=file) as cloud:
        engine = Engine(cloud, stack["name"])
        engine.state = {name: Saved(**saved) for name, saved in stack["state"].items()}
        yield engine, stack


def deploy(engine, program):
    return {engine.up(each["kind"], each["name"], **each["arguments"]).op for each in program}


def test_every_kind_has_a_recorded_stack():
    assert {stack["kind"] for _, stack in RECORDINGS} == set(cloud_kinds()), "run tests/stored/record.py"


def test_the_same_program_changes_nothing_before_or_after_a_refresh(upgraded):
    engine, stack = upgraded
    renamed = engine.fork()
    renamed.stack = "renamed-before-the-upgrade"
    assert deploy(renamed, stack["program"]) == deploy(engine, stack["program"]) == {"same"}
    assert engine.emulator.requests == []
    engine.refresh()
    assert deploy(engine, stack["program"]) == {"same"}
    assert writes(engine.emulator) == []


def test_an_edit_is_made_in_place_and_leaves_no_drift(upgraded):
    engine, stack = upgraded
    it = stack["program"][-1]
    arguments = it["arguments"] | (stack["update"] or {"deletion_policy": "PREVENT"})
    assert engine.up(it["kind"], "it", **arguments).op == "update"
    engine.refresh()
    assert engine.preview(it["kind"], "it", **arguments).op == "same"
