"""Finds resources by convention: `TpuNodeSpec` in `specs/tpu_node.py` registers the kind "TpuNode"."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

from .base import Spec
from .spelling import snake


def module_name(kind: str) -> str:
    return snake(kind)


@functools.cache
def spec_of(kind: str) -> type[Spec]:
    spec: type[Spec] = getattr(importlib.import_module(f".{module_name(kind)}", __package__), f"{kind}Spec")
    return spec


def kinds() -> list[str]:
    """Every registered kind, without importing any."""
    named = {path.stem.title().replace("_", ""): path for path in Path(__file__).parent.glob("*.py")}
    return sorted(kind for kind, path in named.items() if f"\nclass {kind}Spec(" in path.read_text("utf-8"))
