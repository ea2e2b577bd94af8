"""The cost of a preview."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import programs
from benchmarks.results import PEER, Result
from benchmarks.rig import Rig, python_peaks, require
from benchmarks.served import Served, serve
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.testing import Stack
from tests.support import tofu

SLICES = 33


def hundred(rig: Rig) -> list[Result]:
    with serve(Scenario.instant()) as cloud:
        rig.stack(cloud, programs.nodes(1)).preview()
        return [_beside_floor(rig, cloud, 100, 1.6), _beside_floor(rig, cloud, 100, None, pip_list=False)]


def thousand(rig: Rig) -> list[Result]:
    with serve(Scenario.instant()) as cloud:
        largest = _largest_python(rig.stack(cloud, programs.nodes(1000)))
        memory = Result("Largest Python process in that preview", largest, "MiB", at_most=250)
        return [_beside_floor(rig, cloud, 1000, 1.8), memory]


def slices(rig: Rig) -> list[Result]:
    with serve(Scenario.instant()) as cloud:
        ours = rig.stack(cloud, programs.slices(SLICES))
        peer = rig.peer(cloud, tofu.slices(SLICES, prefix="peer"))

        def compare(state: str, creates: int, our_flags: list[str], its_flags: list[str]) -> Result:
            def plan() -> None:
                done = peer.plan(*its_flags)
                require(done.returncode == (2 if creates else 0), f"Not the plan expected: {done}")

            mine, its = rig.medians(partial(timed_preview, ours, creates, *our_flags), plan)
            return Result(f"Preview of {SLICES} slices, {state}", mine, "s", {PEER: its}, at_most_times=1)

        ours.preview()
        empty = compare("empty state", 4 * SLICES, [], [])
        ours.up("--parallel", "64")
        peer.apply("-parallelism=64")
        return [
            empty,
            compare("applied, neither refreshes", 0, [], ["-refresh=false"]),
            compare("applied, both refresh", 0, ["--refresh"], []),
        ]


def _beside_floor(rig: Rig, cloud: Served, count: int, limit: float | None, pip_list: bool = True) -> Result:
    sources = programs.nodes(count), programs.bare_components(count)
    stacks = [rig.stack(cloud, source, pip_list=pip_list) for source in sources]
    mine, bare = rig.medians(*(partial(timed_preview, stack, count) for stack in stacks))
    work = f"Preview of {count:,} nodes" + ("" if pip_list else ", without `pip list`")
    return Result(work, mine, "s", {"bare components": bare}, at_most_times=limit)


def timed_preview(stack: Stack, creates: int, *flags: str) -> None:
    result = stack.preview(*flags)
    expected = {"create": creates + 1} if creates else {}  # The stack itself counts.
    require(result.changes == expected, f"Expected {expected} of the preview:\n{result.text}")


def _largest_python(stack: Stack) -> float:
    """In a run that is not timed, since looking costs CPU."""
    peaks = []
    with ThreadPoolExecutor(1) as reader, stack:
        process = stack.start("preview")
        output = reader.submit(process.communicate)
        while not output.done():
            peaks += python_peaks(process.pid)
            time.sleep(0.05)
    require(process.returncode == 0, output.result()[0])
    require(peaks, "No Python process was seen. This needs Linux's /proc.")
    return max(peaks)
