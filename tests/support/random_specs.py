"""Builds valid arguments for any kind from its fields alone, so that a new field is tried without more code.

A field's values are those of its `examples`, or else the ones that its own parser takes among the words that
its docstring or error offers, and a few plain ones. An edit is kept if the whole spec still parses.
"""

import ast
import copy
import functools
import inspect
import itertools
import re

from pulumi_hypercompute.core.schema.fields import Block, Change, Flag, Keys, Parse, fields_of
from pulumi_hypercompute.core.schema.parsing import Diagnostics, ParseContext, parse

PLAIN = {str: ["alpha", "beta-2"], int: [1, 2, 4, 120], bool: [True]}


@functools.cache
def quoted(block):
    """The words in double quotes in each field's docstring."""
    found = {}
    for base in reversed([base for base in block.__mro__ if issubclass(base, Block)]):
        for field, doc in itertools.pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr):
                found[field.target.id] = re.findall(r'"([^"\s]+)"', doc.value.value)
    return found


def leaves(block, path=()):
    """Each argument that describes the object, as the fields that lead to it."""
    for field in fields_of(block).values():
        if not field.has(Flag.COMPUTED) and field.marker(Change) not in (Change.LOCAL, Change.NEVER):
            here = (*path, (block, field))
            yield from leaves(field.type, here) if field.nested else [here]


def name_of(leaf):
    return ".".join(field.name for _, field in leaf)


def is_set(arguments, leaf):
    (_, field), *rest = leaf
    value = arguments.get(field.name)
    if value is None or not rest:
        return value not in (None, [], {})
    items = value.values() if field.container is dict else value if field.container else [value]
    return any(is_set(item, rest) for item in items)


def _takes(marker, value):
    try:
        return marker is None or marker.normalize(value) is not None
    except ValueError:
        return False


def _offered(parser):
    """The words and numbers of the fix that a parser suggests, as in "use one of A, B"."""
    try:
        parser.normalize("?")
    except ValueError as error:
        listed = str(error).partition("one of ")[2]
        return [int(word) if word.isdigit() else word for word in re.findall(r"[-\w]+", listed)]
    return []


class RandomSpecs:
    def __init__(self, spec, examples, random):
        """`examples` has lists of values, by the end of a dotted path."""
        self.spec, self.examples, self.random = spec, examples, random

    def check(self, arguments):
        diags = Diagnostics(ParseContext("it", "owner", "demo"))
        parse(self.spec, arguments, diags)
        return diags

    def is_valid(self, arguments):
        return not self.check(arguments).errors

    def with_leaf(self, arguments, leaf):
        """Valid arguments that set `leaf`, if need be without one argument that is in its way; or None."""
        for _ in range(2):
            edited = copy.deepcopy(arguments)
            holders = self._put(edited, leaf, 0)
            if self.is_valid(edited):
                return edited
            for holder, (_, field) in reversed(list(zip(holders, leaf, strict=True))):
                for name in [name for name in holder if name != field.name]:
                    removed = holder.pop(name)
                    if self.is_valid(edited):
                        return edited
                    holder[name] = removed
        return arguments if is_set(arguments, leaf) else None

    def _given(self, leaf):
        names = name_of(leaf).split(".")
        endings = (".".join(names[start:]) for start in range(len(names)))
        return next((self.examples[ending] for ending in endings if ending in self.examples), None)

    def _value(self, leaf):
        block, field = leaf[-1]
        if given := self._given(leaf):
            return copy.deepcopy(self.random.choice(given))
        if field.nested:
            required = [each for each in fields_of(field.type).values() if each.required]
            item = {each.name: self._value((*leaf, (field.type, each))) for each in required}
        else:
            parser = field.marker(Parse) or field.reference
            words = [*quoted(block).get(field.name, []), *_offered(parser)] if field.marker(Parse) else []
            tried = [value for value in (*words, *PLAIN[field.type]) if type(value) is field.type]
            options = [value for value in tried if _takes(parser, value)]
            assert options, f"Add an example of {name_of(leaf)}."
            item = self.random.choice(options if field.type is not bool else [not field.default])
        if field.container is dict:
            assert _takes(field.marker(Keys), "key"), f"Add an example of {name_of(leaf)}."
        return {None: item, list: [item], dict: {"key": item}}[field.container]

    def _put(self, holder, leaf, depth):
        """Sets the leaf, and returns the dicts on the way to it."""
        field, here = leaf[depth][1], leaf[: depth + 1]
        if here == leaf or not holder.get(field.name):
            holder[field.name] = self._value(here)
        if here == leaf:
            return [holder]
        value = holder[field.name]
        items = list(value.values()) if field.container is dict else value if field.container else [value]
        return [holder, *self._put(self.random.choice(items), leaf, depth + 1)]
