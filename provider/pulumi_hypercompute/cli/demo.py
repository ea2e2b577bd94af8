"""`hypercompute demo`."""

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
# Long enough to show progress, and about half the emulator's usual times.
_SCENARIO = """
durations: {node_create: 2, node_delete: 1, policy: 0.3, template: 0.3, group_create: 2, group_delete: 1,
            cluster_create: 4, cluster_update: 1, cluster_delete: 1}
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
    "Read everything back: the preview is empty": [
        "pulumi refresh --yes --skip-preview --suppress-outputs",
        "pulumi preview --expect-no-changes",
    ],
    "Destroy": ["pulumi destroy --yes --skip-preview --suppress-outputs", "hypercompute emulator show"],
}


def demo() -> None:
    """Tour the library: the real Pulumi CLI, an emulated cloud, and no account."""
    console = Console(highlight=False)
    with tempfile.TemporaryDirectory(prefix="hypercompute-demo-") as scratch:
        folder = Path(scratch)
        shutil.copy(_project() / "Pulumi.yaml", folder)
        shutil.copytree(_project() / _PROGRAM, folder / _PROGRAM)
        (folder / "scenario.yaml").write_text(_SCENARIO)
        with Sandbox(folder).open(scenario=folder / "scenario.yaml") as variables:
            started = time.monotonic()
            console.print(Text(f"The program is {_project() / _PROGRAM / '__main__.py'}"), soft_wrap=True)
            for number, (title, commands) in enumerate(_TOUR.items(), start=1):
                console.print()
                console.rule(f"{number}/{len(_TOUR)} {title}", align="left")
                for command in commands:
                    console.print(Text(f"$ {command}", style="bold"), soft_wrap=True)
                    if status := run(shlex.split(command), variables, folder):
                        raise HypercomputeError(f"The demo stopped: `{command}` exited with {status}.")
    console.print(f"\nDone in {time.monotonic() - started:.0f} s. Nothing is left behind.")
    console.print("Try a program of your own: [bold]hypercompute sandbox -- pulumi up")


def _project() -> Path:
    """A wheel carries a copy of the checkout's root project."""
    here = Path(__file__).resolve().parent
    return here / "demo-project" if (here / "demo-project").is_dir() else here.parents[2]
