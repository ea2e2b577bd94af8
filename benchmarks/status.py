"""How `hypercompute status` grows with the stack."""

import json
import subprocess
import sys
from functools import partial

from benchmarks import programs
from benchmarks.results import Result
from benchmarks.rig import Rig, require
from benchmarks.served import serve
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.testing import Stack

_FEW, _MANY = 3, 300


def many_nodes(rig: Rig) -> list[Result]:
    with serve(Scenario.instant()) as small, serve(Scenario.instant()) as large:
        contenders = []
        for cloud, count in ((large, _MANY), (small, _FEW)):
            stack = rig.stack(cloud, programs.nodes(count), pip_list=False)
            stack.up("--skip-preview", "--parallel=64")
            contenders.append(partial(_status, stack, count))
        contenders[1]()
        many, few = rig.medians(*contenders)
    return [Result(f"`status` of {_MANY} nodes", many, "s", {f"of {_FEW}": few}, at_most_times=2)]


def _status(stack: Stack, count: int) -> None:
    command = [sys.executable, "-m", "pulumi_hypercompute.cli", "status", "--check", "--json"]
    done = subprocess.run(command, cwd=stack.folder, env=stack.env, capture_output=True, text=True)
    require(done.returncode == 0, f"`status` failed, or found a node short: {done.stderr}")
    require(len(json.loads(done.stdout)) == count, "`status` did not list every node.")
