"""The catalogue of accelerator shapes: type, topology, chips, hosts and machine type."""

import difflib
import functools
import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

from ..core.schema import values
from .families import FAMILIES


@dataclass(frozen=True)
class Generation:
    name: str
    prefix: str
    """The start of its accelerator types' names."""
    api_enum: str | None
    """Its `acceleratorConfig.type`, if the Cloud TPU API offers it."""
    cores_per_chip: int
    """The number in a type's name, divided by the number of chips."""
    machine_family: str | None
    runtime: str | None
    topologies: tuple[str, ...]
    """The sizes that are listed one by one."""
    pod_chips: int = 0
    """Up to this many chips it also comes as AxBxC, all multiples of 4."""
    in_groups: bool = False
    """Whether managed instance groups offer it."""


_PODS = ("2x2", "4x4", "4x8", "8x8", "8x16", "16x16")
_FLAT = ("1x1", "2x2", "2x4", *_PODS[1:])
_SMALL_CUBES = ("2x2x1", "2x2x2", "2x2x4", "2x4x4")
_BASE_RUNTIME = "tpu-ubuntu2204-base"

GENERATIONS = {
    generation.name: generation
    for generation in (
        Generation("v2", "v2", "V2", 2, None, _BASE_RUNTIME, _PODS),
        Generation("v3", "v3", "V3", 2, "ct3p-hightpu", _BASE_RUNTIME, (*_PODS, "16x32", "32x32")),
        Generation("v4", "v4", "V4", 2, "ct4p-hightpu", _BASE_RUNTIME, _SMALL_CUBES, 4096),
        Generation("v5e", "v5litepod", "V5LITE_POD", 1, "ct5lp-hightpu", "v2-alpha-tpuv5-lite", _FLAT),
        Generation("v5p", "v5p", "V5P", 2, "ct5p-hightpu", "v2-alpha-tpuv5", _SMALL_CUBES, 6144, True),
        Generation("v6e", "v6e", "V6E", 1, "ct6e-standard", "v2-alpha-tpuv6e", _FLAT, 0, True),
        Generation("tpu7x", "tpu7x", None, 2, "tpu7x-standard", None, ("1x1x1", *_SMALL_CUBES), 9216, True),
    )
}
_ALIASES = {
    "v5litepod": "v5e",
    "v5lite": "v5e",
    "trillium": "v6e",
    "v7x": "tpu7x",
    "7x": "tpu7x",
    "ironwood": "tpu7x",
}
_GPU_BLOCKS = {"a4x-highgpu-4g": "a4x", "a4x-maxgpu-4g-metal": "a4x-max"}
_GPU_BLOCK = "1x72"
_TOPOLOGY = re.compile(r"([1-9][0-9]{0,3}(?:x[1-9][0-9]{0,3}){1,2})(_[a-z0-9_]+)?")
_TYPE = re.compile(r"(?:tpu-)?(?P<family>[a-z0-9][-a-z0-9_]*?)-(?P<size>[0-9]{1,6}|[0-9]+x[0-9a-z_]+)")


@dataclass(frozen=True)
class Shape:
    generation: str
    accelerator_type: str
    topology: str
    chips: int
    hosts: int
    """VMs, not physical machines."""
    machine_type: str | None
    warning: str | None = None
    """Why Google may not accept this shape."""

    @property
    def is_tpu(self) -> bool:
        return self.generation in GENERATIONS

    @property
    def chips_per_host(self) -> int:
        return self.chips // self.hosts


def generation_named(word: str) -> Generation | None:
    """The generation that a type prefix, API enum or product name stands for."""
    key = re.sub(r"[-_ ]", "", word.lower().removeprefix("tpu-"))
    return GENERATIONS.get(_ALIASES.get(key, key))


def generation_of_machine(machine_type: str) -> Generation | None:
    return next((GENERATIONS.get(row.model or "") for row in FAMILIES if machine_type in row.sizes), None)


def normalize_topology(value: Any) -> str:
    word = re.sub(r"\s*[x*\N{MULTIPLICATION SIGN}]\s*", "x", values.lower(value)[:64])
    if not _TOPOLOGY.fullmatch(word):
        raise ValueError('give two or three axes, such as "4x4" or "2x2x2"')
    return word


def axes_of(topology: str) -> list[int]:
    return [int(axis) for axis in topology.partition("_")[0].split("x")]


@functools.cache
def topologies_for(generation: Generation, chips: int) -> tuple[str, ...]:
    """Every topology with that many chips. The first, the nearest to a cube, is the default."""
    listed = tuple(t for t in generation.topologies if math.prod(axes_of(t)) == chips)
    cubes, left_over = divmod(chips, 64)
    if listed or left_over or not 0 < chips <= generation.pod_chips:
        return listed
    divisors = [n for n in range(1, cubes + 1) if cubes % n == 0]
    sides = (s for s in itertools.combinations_with_replacement(divisors, 3) if math.prod(s) == cubes)
    return tuple("x".join(str(4 * side) for side in found) for found in sorted(sides, key=sum))


def _sizes(generation: Generation) -> list[int]:
    listed = [math.prod(axes_of(topology)) for topology in generation.topologies]
    return listed + list(range(64, generation.pod_chips + 1, 64))


def _type_name(generation: Generation, chips: int) -> str:
    return f"{generation.prefix}-{chips * generation.cores_per_chip}"


def of_topology(generation: Generation, topology: str) -> Shape:
    """Raises ValueError, with the fix, for a topology that the generation cannot have."""
    plain, _, suffix = topology.partition("_")
    axes = axes_of(plain)
    chips = math.prod(axes)
    usual = topologies_for(generation, chips)
    warning = f'the suffix "_{suffix}" is not one that this library knows' if suffix else None
    if plain not in usual:
        step = math.gcd(*axes) if len(axes) == 3 and chips <= generation.pod_chips else 1
        if step % (2 if generation.in_groups else 4):
            nearest = min(_sizes(generation), key=lambda size: abs(size - chips))
            suggestion = topologies_for(generation, nearest)[0]
            raise ValueError(f'{generation.name} has no {plain} topology; did you mean "{suggestion}"?')
        warning = "Google lists topologies with their axes in rising order"
        if step % 4 and "x".join(map(str, sorted(axes))) not in usual:
            warning = "Google's pages disagree on whether the sides of a large slice must be multiples of 4"
    elif max(axes) > 32:
        warning = warning or f"a topology as long as {plain} is not offered everywhere"
    on_one_vm = chips <= (8 if generation.cores_per_chip == 1 else 4)
    hosts = 1 if on_one_vm else chips // 4
    family = "ct3-hightpu" if generation.name == "v3" and on_one_vm else generation.machine_family
    machine_type = f"{family}-{chips // hosts}t" if family else None
    return Shape(
        generation.name, _type_name(generation, chips), topology, chips, hosts, machine_type, warning
    )


@functools.lru_cache(maxsize=256)
def of_type(accelerator_type: str) -> Shape | None:
    """The shape of "v5e-8", "v5p-4x4x8" and the like, or None for a generation that is not known.

    Raises ValueError, with the fix, for a size that cannot exist or text that is no type.
    """
    word, colon, _ = accelerator_type.strip().lower().partition(":")
    match = _TYPE.fullmatch(word)
    if match is None:
        alone = generation_named(word)
        example = _type_name(alone, 4) if alone else "v6e-8"
        raise ValueError(f'give a generation and a size, such as "{example}"')
    generation = generation_named(match["family"])
    shape = _sized(generation, match["size"]) if generation else None
    if colon:
        meant = shape.accelerator_type if shape else word
        raise ValueError(
            f'what follows ":" is a count, which is no part of the type; did you mean "{meant}"?'
        )
    return shape


def _sized(generation: Generation, size: str) -> Shape:
    if "x" in size:
        return of_topology(generation, normalize_topology(size))
    chips, odd = divmod(int(size), generation.cores_per_chip)
    if not odd and (found := topologies_for(generation, chips)):
        return of_topology(generation, found[0])
    nearest = sorted(_sizes(generation), key=lambda n: abs(n * generation.cores_per_chip - int(size)))[:2]
    unit = "cores, two to a chip" if generation.cores_per_chip == 2 else "chips"
    options = " or ".join(f'"{_type_name(generation, n)}"' for n in sorted(nearest))
    raise ValueError(
        f"{generation.name} does not come in size {size} (it counts {unit}); did you mean {options}?"
    )


def similar_type(accelerator_type: str) -> str | None:
    """The known type that is spelt most like an unknown one."""
    family, _, size = accelerator_type.rpartition("-")
    close = difflib.get_close_matches(family, [*GENERATIONS, "v5litepod"], n=1)
    return f"{close[0]}-{size}" if close else None


def of_machine(machine_type: str, topology: str) -> Shape | None:
    """The shape of VMs of one machine type connected as `topology`, or None if the type is not known.

    Raises ValueError, with the fix, for a pair that cannot exist.
    """
    if machine_type in _GPU_BLOCKS:
        if topology != _GPU_BLOCK:
            raise ValueError(f'{machine_type} comes in blocks of 72 GPUs; did you mean "{_GPU_BLOCK}"?')
        name = _GPU_BLOCKS[machine_type]
        return Shape(name, f"{name}-72", topology, 72, 18, machine_type)
    if (generation := generation_of_machine(machine_type)) is None:
        return None
    shape = of_topology(generation, topology)
    if shape.machine_type == machine_type:
        return shape
    if machine_type.endswith("-4t") and shape.chips == 8:
        # Compute Engine also offers eight flat chips as two VMs.
        return Shape(shape.generation, shape.accelerator_type, topology, 8, 2, machine_type, shape.warning)
    raise ValueError(
        f'a {topology} slice of {generation.name} runs on "{shape.machine_type}", not "{machine_type}"'
    )


def gpu_blocks() -> list[Shape]:
    return [shape for machine_type in _GPU_BLOCKS if (shape := of_machine(machine_type, _GPU_BLOCK))]


def catalogue() -> list[Shape]:
    """Every type in its default topology, without the very long pods, and the GPU blocks."""
    tpus = (
        of_topology(generation, topologies_for(generation, chips)[0])
        for generation in GENERATIONS.values()
        for chips in _sizes(generation)
    )
    return [shape for shape in tpus if not shape.warning] + gpu_blocks()
