"""The pytest fixtures."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pulumi_hypercompute.testing.stack import Stack

if TYPE_CHECKING:
    from pulumi_hypercompute.emulator import Emulator


@pytest.fixture
def hypercompute_emulator() -> Iterator["Emulator"]:
    """An empty emulator on a free loopback port, whose operations finish at once."""
    from pulumi_hypercompute.emulator import Emulator, Scenario

    with Emulator(scenario=Scenario.instant()) as emulator:
        yield emulator


@pytest.fixture
def hypercompute_stack(
    hypercompute_emulator: "Emulator", tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Stack]]:
    """Makes throw-away stacks: `hypercompute_stack(program, config={...})`.

    It takes the arguments of `Stack`. Unless they say otherwise, each stack has a new folder and uses
    `hypercompute_emulator`.
    """
    with ExitStack() as stacks:

        def make(program: str | Path = "", *, folder: Path | None = None, **options: Any) -> Stack:
            options.setdefault("emulator", hypercompute_emulator)
            folder = folder or tmp_path_factory.mktemp("stack")
            return stacks.enter_context(Stack(folder, program=program, **options))

        yield make
