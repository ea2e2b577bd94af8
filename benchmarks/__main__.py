"""`python3 run.py bench [LINE ...]`. It exits with 1 if a target is missed, or 2 if a line could not run."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import deployments, emulator_size, fleets, page, previews, status, waits
from benchmarks.results import Result, table
from benchmarks.rig import Rig, require, staggered
from pulumi_hypercompute.sandbox.fence import shared_fence

LINES: dict[str, Callable[[Rig], list[Result]]] = {
    "preview-100": previews.hundred,
    "preview-1000": previews.thousand,
    "preview-costs": previews.costs,
    "preview-native": previews.native,
    "preview-slices": previews.slices,
    "lag": waits.lag,
    "long-lag": waits.long_lag,
    "reads-nodes": partial(waits.reads, "nodes"),
    "reads-queued": partial(waits.reads, "queued resources"),
    "reads-groups": partial(waits.reads, "groups"),
    "reads-clusters": partial(waits.reads, "clusters"),
    "nodes": deployments.many_nodes,
    "slice": deployments.one_slice,
    "rate-limit": deployments.rate_limit,
    "fleet-traces": fleets.on_traces,
    "fleet-300": fleets.beside_nodes,
    "fleet-1000": fleets.thousand,
    "fleet-preview": fleets.preview,
    "fleet-reads": fleets.reads,
    "status": status.many_nodes,
    "emulator": emulator_size.many_objects,
}
_TOGETHER = (
    "reads-clusters",
    "reads-nodes",
    "reads-queued",
    "rate-limit",
    "fleet-reads",
    "long-lag",
    "fleet-traces",
)
"""These count calls or use a manual clock, so they can share the machine. The others have it alone."""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 run.py bench", description="Measures on the emulator.")
    parser.add_argument("lines", nargs="*", metavar="LINE", help=f"any of {', '.join(LINES)}; default: all")
    parser.add_argument(
        "--repeats", type=int, default=3, metavar="N", help="runs of a preview that has no fixed count (3)"
    )
    parser.add_argument("--write", action="store_true", help="record these lines in docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := [name for name in options.lines if name not in LINES]:
        parser.error(f"there is no line {unknown[0]!r}. Choose from {', '.join(LINES)}.")
    if options.repeats < 1:
        parser.error(f"--repeats is {options.repeats}. Give 1 or more.")
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux.")
    return options


def _run(name: str, rig: Rig) -> list[Result] | None:
    """None if the line broke. The other lines still run."""
    started = time.monotonic()
    print(f"{name}: started", file=sys.stderr)
    try:
        results = LINES[name](rig)
        require(not shared_fence().refused, f"A run tried to reach {set(shared_fence().refused)}.")
    except Exception:
        print(f"{name}: could not be measured\n{traceback.format_exc()}", file=sys.stderr)
        return None
    print(f"{name}: took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return results


def main() -> int:
    options = _options()
    names = [name for name in LINES if name in (options.lines or LINES)]
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="hypercompute-bench-") as folder:
        rig = Rig(Path(folder), options.repeats)
        found = {name: _run(name, rig) for name in names if name not in _TOGETHER}
        if jobs := {name: partial(_run, name, rig) for name in _TOGETHER if name in names}:
            found |= staggered(20, jobs)
    results = [result for name in names for result in found[name] or []]
    print(table(results))
    if options.write:
        measured = {name: rows for name in names if (rows := found[name])}
        page.write(list(LINES), page.record(measured, page.conditions(options.repeats), load))
    if broken := [name for name in names if found[name] is None]:
        print(
            f"error: could not measure {', '.join(broken)}. No figure of theirs was written.", file=sys.stderr
        )
        return 2
    return int(any(result.met is False for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
