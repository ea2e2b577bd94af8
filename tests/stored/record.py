"""Deploys the sample of each kind that no release has recorded, and keeps the result for the upgrade tests.

Run `python -m tests.stored.record tests/stored/kinds-VERSION` when a kind is about to be released.
"""

import json
import sys
from pathlib import Path

from pulumi_hypercompute.emulator import Emulator, ManualClock, Scenario
from tests.support.engine import Engine
from tests.support.samples import all_samples


def recordings(parent):
    """Each recorded stack, with its folder."""
    files = sorted(parent.glob("kinds-*/stacks.json"))
    return [(file.parent, stack) for file in files for stack in json.loads(file.read_bytes())]


class Recorder(Engine):
    def __init__(self, emulator, stack):
        super().__init__(emulator, stack)
        self.program = []

    def up(self, kind, name, /, **arguments):
        self.program.append({"kind": kind, "name": name, "arguments": arguments})
        return super().up(kind, name, **arguments)


def record(folder):
    known = {stack["kind"] for _, stack in recordings(folder.parent)}
    folder.mkdir()
    stacks = []
    with Emulator(
        clock=ManualClock(), scenario=Scenario.instant(), state_file=folder / "cloud.json"
    ) as cloud:
        for sample in (each for each in all_samples() if each.kind not in known):
            engine = Recorder(cloud, str(sample))
            engine.up(sample.kind, "it", **sample.arguments | sample.needs(engine))
            state = {name: vars(saved) for name, saved in engine.state.items()}
            about = {"kind": sample.kind, "name": engine.stack, "time": cloud.clock.now()}
            stacks.append(about | {"program": engine.program, "update": sample.update, "state": state})
    (folder / "cloud.json.lock").unlink()
    (folder / "stacks.json").write_text(json.dumps(stacks, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
