"""`hypercompute demo`."""

import itertools
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from pulumi_hypercompute.errors import HypercomputeError
from pulumi_hypercompute.sandbox.workspace import Sandbox, run

_PROGRAM = "examples/quickstart"
_PRIVATE = shutil.ignore_patterns(".*", "Pulumi.*.yaml")
"""What is left in an example's folder by somebody who has tried it."""
# Just long enough to show progress.
_SCENARIO = """
durations: {node_create: 1, node_delete: 0.2, policy: 0, template: 0, group_create: 1, group_delete: 0.2,
            cluster_create: 2, cluster_update: 0.2, cluster_delete: 0.2}
"""
_TOUR = {
    "Preview: nothing is called yet": ["pulumi preview"],
    "Create a TPU node, a slice and a cluster, and wait until each is usable": [
        "pulumi up --yes --skip-preview --suppress-outputs"
    ],
    "The outputs, and what the emulated cloud now holds": [
        "pulumi stack output",
        "hypercompute emulator show",
    ],
    "Edit: a label changes in place, and a bigger node is a replacement": [
        "pulumi config set-all --plaintext team=speech --plaintext accelerator=v6e-16",
        "pulumi preview --diff --suppress-outputs",
        "pulumi up --yes --skip-preview --suppress-outputs",
    ],
    "Read everything back: the preview is empty": ["pulumi preview --refresh --expect-no-changes"],
    "Destroy": ["pulumi destroy --yes --skip-preview --suppress-outputs", "hypercompute emulator show"],
}
_FLEET = "examples/fleet"
_NIGHT_SCENARIO = "durations: {node_create: 0.2, node_delete: 0}"
_NIGHT = {
    "A bad night for a fleet: its first zone is out of stock": [
        "hypercompute emulator stock-out us-east5-b",
        "pulumi up --yes --skip-preview --suppress-outputs",
        "hypercompute emulator show",
    ],
    "Two slices are preempted, and `watch` heals the fleet": [
        "hypercompute emulator preempt train-0-2",
        "hypercompute emulator preempt train-2-2",
        "hypercompute watch --once",
    ],
    "A new script is rolled out, new slices first": [
        "hypercompute emulator restock us-east5-b",
        "pulumi up --yes --skip-preview --suppress-outputs --config release=v2",
        "hypercompute emulator show",
    ],
}


def demo() -> None:
    """Tour the library on an emulated cloud. It runs the real Pulumi CLI, and needs no account."""
    console, started = Console(highlight=False), time.monotonic()
    numbers = (f"{number + 1}/{len(_TOUR) + len(_NIGHT)}" for number in itertools.count())

    def play(program: str, project_file: Path, scenario: str, steps: dict[str, list[str]], at: str) -> None:
        with tempfile.TemporaryDirectory(prefix="hypercompute-demo-") as scratch:
            folder = Path(scratch)
            shutil.copytree(_project() / program, folder / at, dirs_exist_ok=True, ignore=_PRIVATE)
            shutil.copy(project_file, folder)
            (folder / "scenario.yaml").write_text(scenario)
            with Sandbox(folder).open(scenario=folder / "scenario.yaml") as variables:
                console.print(Text(f"The program is {_project() / program / '__main__.py'}"), soft_wrap=True)
                for title, commands in steps.items():
                    console.print()
                    console.rule(f"{next(numbers)} {title}", align="left")
                    for command in commands:
                        console.print(Text(f"$ {command}", style="bold"), soft_wrap=True)
                        if status := run(shlex.split(command), variables, folder):
                            raise HypercomputeError(f"The demo stopped: `{command}` exited with {status}.")
        console.print()

    play(_PROGRAM, _project() / "Pulumi.yaml", _SCENARIO, _TOUR, at=_PROGRAM)
    play(_FLEET, _project() / _FLEET / "Pulumi.yaml", _NIGHT_SCENARIO, _NIGHT, at=".")
    console.print(f"Done in {time.monotonic() - started:.0f} s. Nothing is left behind.")
    console.print("Try a program of your own: [bold]hypercompute sandbox -- pulumi up")


def _project() -> Path:
    """A wheel carries a copy of the checkout's root project."""
    here = Path(__file__).resolve().parent
    return here / "demo-project" if (here / "demo-project").is_dir() else here.parents[2]
