"""Stored fleets keep their members: an upgrade rolls nothing."""

import json
import runpy
import shutil
from datetime import datetime
from pathlib import Path

import pulumi
import pytest

import pulumi_hypercompute as hc
from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.stored.samples import StoredEngine
from tests.support.checks import writes

SAMPLE = Path(__file__).with_name("format-1-fleet")


@pytest.fixture
def engine(tmp_path):
    file = shutil.copy(SAMPLE / "cloud.json", tmp_path)
    exported = json.loads((SAMPLE / "state.json").read_bytes())["deployment"]["manifest"]["time"]
    clock = ManualClock(datetime.fromisoformat(exported).timestamp())
    with Emulator(clock=clock, scenario=Scenario.instant(), state_file=file) as cloud:
        yield StoredEngine(cloud, SAMPLE)


@pytest.fixture
def deploy(engine, monkeypatch):
    """Runs the sample's program on the engine, with more arguments. Returns the kinds of step."""
    declared = {}
    monkeypatch.setattr(hc, "Fleet", lambda name, **arguments: declared.update({name: arguments}))
    monkeypatch.setattr(pulumi.Output, "secret", str)
    runpy.run_path(str(SAMPLE / "program.py"))

    def step(name, more):
        engine.secrets = ["startup_script"] if "startup_script" in declared[name] else []
        return engine.up("Fleet", name, **declared[name] | more).op

    return lambda **more: {step(name, more) for name in declared}


def test_the_same_program_changes_nothing_before_or_after_a_refresh(engine, deploy):
    assert deploy() == {"same"}
    assert engine.emulator.requests == []
    engine.refresh()
    assert deploy() == {"same"}
    assert writes(engine.emulator) == []


def test_an_edit_to_the_fleet_rolls_no_member_and_a_destroy_leaves_nothing(engine, deploy):
    before = {row.id for row in engine.emulator.objects()}
    assert deploy(creates_per_minute=30) == {"update"}
    assert {row.id for row in engine.emulator.objects()} == before
    engine.destroy()
    assert engine.emulator.objects() == []
