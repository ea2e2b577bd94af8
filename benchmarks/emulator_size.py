"""How the emulator copes with many objects."""

import random
import statistics
from functools import partial

from benchmarks.results import Result
from benchmarks.rig import Rig, mebibytes, timed
from benchmarks.served import Served, request, serve
from pulumi_hypercompute.emulator import Scenario

_NODES = "/v2/projects/demo/locations/us-east5-b/nodes"
_NODE = {"acceleratorType": "v6e-8", "runtimeVersion": "v2-alpha-tpuv6e"}
_SMALL, _LARGE = 1_000, 10_000
_WARM = 50
"""Nodes stored before memory is first read, so that what is loaded once is not counted."""


def many_objects(_: Rig) -> list[Result]:
    with serve(Scenario.instant()) as small, serve(Scenario.instant()) as large:
        small_each, large_each = _fill(small, _SMALL), _fill(large, _LARGE)
        chance, sizes = random.Random(0), {small.address(): _SMALL, large.address(): _LARGE}
        rounds = [
            [
                1000 * timed(partial(request, address, "GET", f"{_NODES}/n{chance.randrange(size)}"))
                for address, size in sizes.items()
            ]
            for _ in range(500)
        ]
    small_get, large_get = map(statistics.median, zip(*rounds, strict=True))
    many, few = f"with {_LARGE:,} stored", f"with {_SMALL:,}"
    return [
        Result(f"Emulator: get of a node {many}", large_get, "ms", {few: small_get}, at_most_times=1.5),
        Result(f"Emulator: memory a node {many}", large_each, "KiB", {few: small_each}, at_most_times=1.25),
    ]


def _fill(cloud: Served, count: int) -> float:
    """Stores nodes, and returns the KiB by which each grew the process."""
    address, before = cloud.address(), 0.0
    for number in range(count):
        if number % _WARM == 0:
            cloud.take_calls()
        if number == _WARM:
            before = mebibytes(cloud.pid(), "VmRSS")
        request(address, "POST", f"{_NODES}?nodeId=n{number}", _NODE)
    return 1024 * (mebibytes(cloud.pid(), "VmRSS") - before) / (count - _WARM)
