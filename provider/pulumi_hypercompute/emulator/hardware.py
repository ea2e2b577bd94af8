"""TPU generations, topologies and machine types, and the chips and hosts of each."""

import functools
import math
import re
from dataclasses import dataclass

_2D = ["2x2", "4x4", "4x8", "8x8", "8x16", "16x16"]
_LITE = ["1x1", "2x2", "2x4", *_2D[1:]]
_SMALL_CUBES = ["2x2x1", "2x2x2", "2x2x4", "2x4x4"]
# Where a size has several topologies, the accelerator type alone means the roundest, or one of these.
_DEFAULT_CUBES = [(4, 8, 20), (4, 12, 20), (8, 8, 20), (8, 12, 20)]


@dataclass(frozen=True)
class Generation:
    enum: str | None
    cores_per_chip: int
    topologies_2d: list[str] | None = None
    max_chips: int = 0


GENERATIONS = {
    "v2": Generation("V2", 2, _2D),
    "v3": Generation("V3", 2, [*_2D, "16x32", "32x32"]),
    "v4": Generation("V4", 2, max_chips=4096),
    "v5litepod": Generation("V5LITE_POD", 1, _LITE),
    "v5p": Generation("V5P", 2, max_chips=6144),
    "v6e": Generation("V6E", 1, _LITE),
    "tpu7x": Generation(None, 2, max_chips=9216),
    "v7x": Generation(None, 2, max_chips=9216),
}
_TPU_MACHINES = {"ct5lp": "v5litepod", "ct5p": "v5p", "ct6e": "v6e", "tpu7x": "tpu7x"}


@dataclass(frozen=True)
class Shape:
    generation: str
    topology: str
    chips: int

    @property
    def type(self) -> str:
        return f"{self.generation}-{self.chips * GENERATIONS[self.generation].cores_per_chip}"

    @property
    def hosts(self) -> int:
        single_host = self.chips <= 8 and GENERATIONS[self.generation].topologies_2d is _LITE
        return 1 if single_host else max(self.chips // 4, 1)

    @property
    def config(self) -> dict[str, str] | None:
        enum = GENERATIONS[self.generation].enum
        return {"type": enum, "topology": self.topology} if enum else None


def axes(topology: str) -> list[int]:
    found = re.fullmatch(r"([1-9][0-9]{0,3}(?:x[1-9][0-9]{0,3}){1,2})(_[a-z]+)?", topology)
    return [int(axis) for axis in found[1].split("x")] if found else []


@functools.cache
def shapes(generation: str) -> dict[str, list[Shape]]:
    """Maps each accelerator type to its topologies, the default first."""
    about = GENERATIONS[generation]
    most = about.max_chips
    cubes = [
        (a, b, c) for a in range(4, 24, 4) for b in range(a, 52, 4) for c in range(b, most // (a * b) + 1, 4)
    ]
    cubes.sort(key=lambda cube: (cube not in _DEFAULT_CUBES, cube[2], cube[1]))
    found: dict[str, list[Shape]] = {}
    one_chip = [] if about.enum else ["1x1x1"]  # A public fleet runs tpu7x-2.
    for topology in about.topologies_2d or [
        *one_chip,
        *_SMALL_CUBES,
        *("x".join(map(str, cube)) for cube in cubes),
    ]:
        shape = Shape(generation, topology, math.prod(axes(topology)))
        found.setdefault(shape.type, []).append(shape)
    return found


def shape_of_type(accelerator_type: str) -> Shape | None:
    generation = accelerator_type.partition("-")[0]
    known = shapes(generation).get(accelerator_type) if generation in GENERATIONS else None
    return known[0] if known else None


def shape_of_topology(generation: str, topology: str) -> Shape | None:
    about, sides = GENERATIONS[generation], axes(topology)
    chips = math.prod(sides)
    if about.topologies_2d:
        possible = topology in about.topologies_2d
    else:
        whole_cubes = len(sides) == 3 and all(side % 4 == 0 for side in sides) and chips <= about.max_chips
        possible = topology in _SMALL_CUBES or whole_cubes
    return Shape(generation, topology, chips) if possible else None


def tpu_generation(machine_type: str) -> str | None:
    return _TPU_MACHINES.get(machine_type.partition("-")[0])


def chips_of_machine(machine_type: str) -> int:
    found = re.search(r"-([0-9]{1,2})[tg](-|$)", machine_type)
    return int(found[1]) if found else 0
