"""What earlier releases stored opens with an empty preview, and can be destroyed.

Each folder has a program, its `pulumi stack export` (without source positions and plugin paths), its stack
settings, and the emulator's state file after `pulumi up`. The passphrase is the test stacks' own.
"""

import json
import shutil
from pathlib import Path

import pytest

from pulumi_hypercompute.emulator import Emulator, Scenario
from pulumi_hypercompute.host.state import FORMAT
from pulumi_hypercompute.specs.kinds import kinds

HERE = Path(__file__).parent


def test_every_kind_is_stored_in_the_present_format():
    stored = [json.loads(path.read_bytes()) for path in HERE.glob(f"format-{FORMAT}*/state.json")]
    types = {found["type"] for state in stored for found in state["deployment"]["resources"]}
    assert {f"pulumi-python:dynamic/hypercompute:{kind}" for kind in kinds()} <= types


@pytest.mark.cli
@pytest.mark.host
@pytest.mark.parametrize("folder", sorted(HERE.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_stack_opens_unchanged(hypercompute_stack, tmp_path, folder):
    shutil.copy(folder / "cloud.json", tmp_path)
    with Emulator(scenario=Scenario.instant(), state_file=tmp_path / "cloud.json") as cloud:
        stack = hypercompute_stack(folder / "program.py", emulator=cloud)
        shutil.copy(folder / "settings.yaml", stack.folder / "Pulumi.dev.yaml")
        stack.run("stack", "import", f"--file={folder / 'state.json'}")
        assert len(cloud.objects()) > 8
        assert stack.preview().changes == {}
        stack.refresh()
        assert stack.preview().changes == {}
        stack.destroy()
        assert cloud.objects() == []
