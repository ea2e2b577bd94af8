"""What release 0.1 stored keeps its values, although the table of machines now says more."""

import json
import shutil
from datetime import datetime

from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.compute.kit import COS, Program
from tests.stored.samples import FOLDERS, StoredEngine


def test_a_script_edit_of_a_stored_slice_keeps_its_disk(tmp_path):
    file = shutil.copy(FOLDERS[0] / "cloud.json", tmp_path)
    clock = ManualClock(datetime.fromisoformat("2030-01-01T00:00:00Z").timestamp())
    with Emulator(scenario=Scenario.instant(), state_file=file, clock=clock) as cloud:
        engine = StoredEngine(cloud, FOLDERS[0])
        for suffix in ("", "-policy", "-template"):
            engine.state[f"pod{suffix}"] = engine.state.pop(f"slice{suffix}")
        program, zone = Program(engine), engine.outputs("pod")["zone"]
        before = program.live("pod-template")["properties"]
        steps = program.slice(zone=zone, accelerator_type="tpu7x-16", capacity="spot", startup_script="new")
        after = program.live("pod-template")["properties"]
    assert (steps["pod-template"].op, steps["pod"].op) == ("replace", "update")
    assert "diskSizeGb" not in json.dumps(before) and after["metadata"] != before["metadata"]
    assert after | {"metadata": None} == before | {"metadata": None}


def test_a_g2_group_that_was_stored_with_no_chips_plans_nothing(program):
    program.group(None, {"machine_type": "g2-standard-24", "disks": COS}, target_size=3)
    program.edit("group", machine_type="g2-standard-24")
    stored = program.engine.state["group"]
    stored.inputs["chips"] = stored.outputs["chips"] = stored.outputs["running_chips"] = 0
    assert program.preview("group").op == "same"
    assert program.is_settled() and program.engine.outputs("group")["running_chips"] == 6
