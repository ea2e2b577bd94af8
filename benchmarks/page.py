"""Writes a run into docs/benchmarks.md, and draws its chart."""

import datetime
import json
import os
import platform
import re
from html import escape
from importlib.metadata import version
from pathlib import Path

from benchmarks.results import Result, table
from pulumi_hypercompute.sandbox import pulumi_cli
from tests.support.peer_fence import installed

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
_START, _END = "<!-- results: written by `run.py bench --write` -->", "<!-- end of results -->"
_COLUMN, _LABELS, _BARS, _ROW = 450, 115, 230, 18


def conditions(repeats: int, seconds: float, load: float) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = [json.loads(file.read_bytes()) for file in installed("tofu").glob("conda-meta/*.json")]
    peer = {package["name"]: package["version"] for package in packages}
    return (
        f"Measured on {datetime.date.today()}, in {seconds / 60:.1f} minutes, with `--repeats {repeats}`.\n"
        f"Hardware: {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, {platform.system()}; load average {load:.1f} at the start.\n"
        f"Software: Python {platform.python_version()}, Pulumi CLI {pulumi_cli.find().version_text} and SDK "
        f"{version('pulumi')}, OpenTofu {peer['opentofu']} with Google's provider "
        f"{peer['terraform-provider-google']}."
    )


def write(results: list[Result], about: str, page: Path = PAGE) -> None:
    text, image = page.read_text(encoding="utf-8"), page.with_suffix(".svg")
    before, after = text[: text.index(_START)], text[text.index(_END) :]
    picture = f"![The table's comparisons as bars. Shorter is better.]({image.name})"
    image.write_text(chart([result for result in results if result.others]), encoding="utf-8")
    page.write_text(f"{before}{_START}\n{about}\n\n{table(results)}\n\n{picture}\n{after}", encoding="utf-8")


def chart(results: list[Result]) -> str:
    shapes = ['<text x="16" y="24">Shorter is better. Each group of bars has its own scale.</text>']
    top = 56
    for first in range(0, len(results), 2):
        pair = results[first : first + 2]
        for column, result in enumerate(pair):
            shapes += _panel(result, 16 + column * _COLUMN, top)
        top += 34 + _ROW * (1 + max(len(result.others) for result in pair))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * _COLUMN + 16} {top}" '
        'font-family="sans-serif" font-size="12" fill="#202124">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _panel(result: Result, left: int, top: int) -> list[str]:
    bars = {"ours": result.ours, **result.others}
    title = result.work.replace("`", "") + (" (missed)" if result.met is False else "")
    shapes = [f'<text x="{left}" y="{top}" font-weight="bold">{escape(title)}</text>']
    for row, (label, value) in enumerate(bars.items(), 1):
        x, y, width = left + _LABELS, top + row * _ROW, _BARS * value / max(bars.values())
        colour = "#1a73e8" if label == "ours" else "#9aa0a6"
        shapes += [
            f'<text x="{x - 6}" y="{y}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{x}" y="{y - 11}" width="{width:.1f}" height="13" fill="{colour}"/>',
            f'<text x="{x + width + 6:.1f}" y="{y}">{escape(result.amount(value))}</text>',
        ]
    return shapes
