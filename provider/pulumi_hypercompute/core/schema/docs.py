"""Reads what the source says about blocks and their fields, for the reference and the package's schema."""

import ast
import functools
import inspect
import itertools
from pathlib import Path

from .fields import Block, Field, Flag, fields_of


@functools.cache
def classes_in(path: Path) -> dict[str, ast.ClassDef]:
    """Parses a module, with no need to import what it imports, which may not be generated yet."""
    module = ast.parse(path.read_text("utf-8"))
    return {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}


def attribute_docs(definition: ast.ClassDef) -> dict[str, str]:
    """The docstring under each attribute, which Python itself does not keep."""
    return {
        ast.unparse(one.target): " ".join(ast.literal_eval(other.value).split())
        for one, other in itertools.pairwise(definition.body)
        if isinstance(one, ast.AnnAssign) and isinstance(other, ast.Expr)
    }


def field_docs(block: type) -> dict[str, str]:
    docs: dict[str, str] = {}
    for base in reversed(block.__mro__):
        if base is block or issubclass(base, Block):
            docs |= attribute_docs(classes_in(Path(inspect.getfile(base)))[base.__name__])
    return docs


def family(block: type[Block]) -> str:
    return block.__module__.split(".")[1]


def arguments(block: type[Block]) -> list[Field]:
    return [field for field in fields_of(block).values() if not field.has(Flag.COMPUTED)]


def blocks_in(*roots: type[Block]) -> list[type[Block]]:
    """The nested blocks, innermost first."""
    nested = [field.type for root in roots for field in fields_of(root).values() if field.nested]
    return list(dict.fromkeys(found for block in nested for found in (*blocks_in(block), block)))
