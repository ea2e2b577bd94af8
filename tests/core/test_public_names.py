"""Released names are a promise: a line of public_names.txt may be added, and never taken away."""

import importlib
import inspect
import typing
from pathlib import Path

import typer

from pulumi_hypercompute import cli

PINNED = Path(__file__).with_name("public_names.txt")
PACKAGES = ("pulumi_hypercompute", "pulumi_hypercompute.emulator", "pulumi_hypercompute.testing")


def keys(hint, path):
    """The keys of the typed dicts inside an argument's type, at any depth."""
    if typing.is_typeddict(hint):
        for name, inner in hint.__annotations__.items():
            yield f"{path}.{name}"
            yield from keys(inner, f"{path}.{name}")
    for inner in typing.get_args(hint):
        yield from keys(inner, path)


def described(name, thing):
    yield name
    is_class = inspect.isclass(thing)
    if not (is_class and (issubclass(thing, Exception) or hasattr(thing, "model_fields"))):
        for parameter in inspect.signature(thing).parameters.values():
            yield f"{name}({parameter.name})"
            yield from (f"{name}({key})" for key in keys(parameter.annotation, parameter.name))
    if is_class:
        ours = [base for base in thing.__mro__ if base.__module__.startswith(PACKAGES[0])]
        members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
        yield from (f"{name}.{member}" for member in members if not member.startswith(("_", "model_")))


def commands(command, path):
    yield path
    yield from (f"{path} {flag}" for option in command.params for flag in option.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def public_names():
    names = set(commands(typer.main.get_command(cli._application()), "hypercompute"))
    for package in map(importlib.import_module, PACKAGES):
        prefix = package.__name__.replace(PACKAGES[0], "hc")
        names |= {
            line for name in package.__all__ for line in described(f"{prefix}.{name}", getattr(package, name))
        }
    return names


def test_the_public_names_are_exactly_the_pinned_ones():
    pinned, present = set(PINNED.read_text().splitlines()), public_names()
    assert sorted(pinned - present) == [], "these were released, and must keep working"
    assert sorted(present - pinned) == [], "if these are meant to be public, add them to the list"
