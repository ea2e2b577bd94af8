"""What release 0.1 stored keeps its values, although the table of machines now says more."""

import json
import shutil
from datetime import datetime

from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.compute.kit import COS, Program
from tests.stored.samples import FOLDERS, resources
from tests.support.engine import SECRET, Engine, Saved


def opened(props):
    """The sample's secrets are encrypted, and here any text will do for them."""
    return {
        key: "old" if isinstance(value, dict) and SECRET in value else value for key, value in props.items()
    }


def test_a_script_edit_of_a_stored_slice_keeps_its_disk(tmp_path):
    file = shutil.copy(FOLDERS[0] / "cloud.json", tmp_path)
    clock = ManualClock(datetime.fromisoformat("2030-01-01T00:00:00Z").timestamp())
    with Emulator(scenario=Scenario.instant(), state_file=file, clock=clock) as cloud:
        engine = Engine(cloud)
        for each in resources(FOLDERS[0]):
            if "AcceleratorSlice$" in each["urn"]:
                name = each["urn"].rpartition("::")[2].replace("slice", "pod")
                props = (opened(each[side]) for side in ("inputs", "outputs"))
                engine.state[name] = Saved(each["type"].rpartition(":")[2], each["id"], *props)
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
