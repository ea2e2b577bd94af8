"""Keeps the latest figures of each line, writes them into docs/benchmarks.md, and draws its chart."""

import datetime
import json
import os
import platform
import re
from dataclasses import asdict
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.results import Result, table
from pulumi_hypercompute.sandbox import pulumi_cli
from tests.support.peer_fence import installed

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
RECORDED = Path(__file__).with_name("recorded.json")
_START, _END = "<!-- results: written by `run.py bench --write` -->", "<!-- end of results -->"
_COLUMN, _LABELS, _BARS, _ROW = 450, 115, 230, 18


def conditions(repeats: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = [json.loads(file.read_bytes()) for file in installed("tofu").glob("conda-meta/*.json")]
    peer = {package["name"]: package["version"] for package in packages}
    return (
        f"Release {version('pulumi-hypercompute')} on {datetime.date.today()}, with `--repeats {repeats}`. "
        f"Hardware: {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, {platform.system()}. "
        f"Software: Python {platform.python_version()}, Pulumi CLI {pulumi_cli.find().version_text} and SDK "
        f"{version('pulumi')}, OpenTofu {peer['opentofu']} with Google's provider "
        f"{peer['terraform-provider-google']}."
    )


def record(
    measured: dict[str, list[Result]], about: str, load: float, file: Path = RECORDED
) -> dict[str, Any]:
    """Stores these lines' figures in place of their earlier ones, and returns those of all lines."""
    recorded: dict[str, Any] = json.loads(file.read_bytes())
    for line, results in measured.items():
        rows = [{key: value for key, value in asdict(each).items() if value is not None} for each in results]
        recorded[line] = {"conditions": about, "load": round(load, 1), "results": rows}
    file.write_text(json.dumps(recorded, indent=1) + "\n", encoding="utf-8")
    return recorded


def write(lines: list[str], recorded: dict[str, Any], page: Path = PAGE) -> None:
    text, image = page.read_text(encoding="utf-8"), page.with_suffix(".svg")
    before, after = text[: text.index(_START)], text[text.index(_END) :]
    results = [Result(**row) for line in lines if line in recorded for row in recorded[line]["results"]]
    picture = f"![The table's comparisons as bars.]({image.name})"
    body = "\n\n".join([table(results), _provenance(lines, recorded), picture])
    # In the chart shorter is better, which leaves out what has a lower limit.
    drawn = [result for result in results if result.others and result.at_least is None]
    image.write_text(chart(drawn), encoding="utf-8")
    page.write_text(f"{before}{_START}\n{body}\n{after}", encoding="utf-8")


def _provenance(lines: list[str], recorded: dict[str, Any]) -> str:
    runs: dict[str, list[str]] = {}
    for line in lines:
        if run := recorded.get(line):
            runs.setdefault(run["conditions"], []).append(f"`{line}` ({run['load']})")
        else:
            runs.setdefault("Not measured yet.", []).append(f"`{line}`")
    items = [f"- {', '.join(names)}: {about}" for about, names in runs.items()]
    return "\n".join(
        ["When each line was measured, with the load average at the start of its run:", "", *items]
    )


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
