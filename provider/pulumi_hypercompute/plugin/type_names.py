"""The names of the schema's nested types and enums. The Python package exports them too, since the program
that `pulumi import` prints refers to them."""

import functools
import re
from collections import Counter

from ..catalog import capacity
from ..compute.slice.spec import SliceArguments
from ..core.schema.docs import blocks_in, family
from ..core.schema.fields import Block, fields_of
from ..registry import KINDS, spec_of


def pascal(words: str) -> str:
    return "".join(word.capitalize() for word in re.split(r"-|_(?![0-9])", words))


def argument_roots() -> list[type[Block]]:
    return [*map(spec_of, sorted(KINDS)), SliceArguments]


@functools.cache
def block_names() -> dict[type[Block], str]:
    """A block has its class's name, after that of its family if two families use the name."""
    blocks = blocks_in(*argument_roots(), *(spec_of(kind).Status for kind in sorted(KINDS)))
    uses = Counter(block.__name__ for block in blocks)
    return {
        block: pascal(family(block).removesuffix("s")) * (uses[block.__name__] > 1) + block.__name__
        for block in blocks
    }


@functools.cache
def enum_names() -> dict[tuple[str, tuple[str, ...]], str]:
    """By a field's name and choices. An enum has the field's name, after that of the first block that has
    it if the name alone says too little, or stands for several lists."""
    homes: dict[tuple[str, tuple[str, ...]], type[Block]] = {}
    for block in (*blocks_in(*argument_roots()), *argument_roots()):
        for field in fields_of(block).values():
            if field.choices:
                homes.setdefault((field.name, field.choices), block)
    uses = Counter(name for name, _ in homes)
    general = {
        ("capacity", tuple(capacity.KINDS)),
        *(key for key in homes if uses[key[0]] == 1 and "_" in key[0]),
    }
    return {
        (name, choices): pascal(name)
        if (name, choices) in general
        else block_names().get(block, block.__name__.removesuffix("Spec")) + pascal(name)
        for (name, choices), block in homes.items()
    }
