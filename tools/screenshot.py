"""Draws docs/night.svg: the README's fleet loses two slices on the emulator, and `watch` heals it.

Run it as `python3 run.py python tools/screenshot.py`.
"""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from pulumi_hypercompute.sandbox.workspace import Sandbox

ROOT = Path(__file__).parents[1]
COLUMNS = 92
SCENARIO = "durations: {node_create: 0.2, node_delete: 0}"
SET_UP = ["pulumi up --yes --skip-preview"]
SHOWN = [
    "hypercompute emulator stock-out us-east5-b",
    "hypercompute emulator preempt train-0-1",
    "hypercompute emulator preempt train-2-1",
    "hypercompute status",
    "hypercompute watch --once",
    "hypercompute status",
]
# rich's own template loads a font from the web.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace;
  font-size: {char_height}px }}
.{unique_id}-title {{ font-family: sans-serif; font-size: 18px }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def main() -> None:
    program = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"))[0]
    console = Console(record=True, width=COLUMNS, highlight=False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "night"
        folder.mkdir()
        (folder / "__main__.py").write_text(program)
        (folder / "scenario.yaml").write_text(SCENARIO)
        sandbox = Sandbox(folder)
        sandbox.make_project()
        with sandbox.open(scenario=folder / "scenario.yaml") as variables:
            env = {**variables, "FORCE_COLOR": "1", "COLUMNS": str(COLUMNS)}
            for command in SET_UP + SHOWN:
                done = subprocess.run(
                    shlex.split(command), cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=True
                )
                if command in SHOWN:
                    console.print(Text(f"$ {command}", style="bold green"))
                    console.print(Text.from_ansi(done.stdout.rstrip()))
    console.save_svg(
        str(ROOT / "docs/night.svg"), title="On the emulator", code_format=TEMPLATE, unique_id="night"
    )


if __name__ == "__main__":
    main()
