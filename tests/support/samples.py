"""One small example of each cloud resource, which the tests of the guarantees run in full.

`tests/samples/tpu_node.py` holds `SAMPLES` for the kind "TpuNode", and so on. A kind without one fails.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field

from pulumi_hypercompute.core.schema.spec import CloudSpec
from pulumi_hypercompute.core.schema.spelling import snake
from pulumi_hypercompute.registry import KINDS, spec_of


@dataclass(frozen=True)
class Sample:
    kind: str
    arguments: dict
    """Without `name`."""
    replace: dict
    """An edit that replaces it."""
    update: dict | None = None
    """An edit that changes it in place, if it has any."""
    needs: Callable = field(default=lambda engine: {})
    """Creates what it depends on, and returns the arguments that refer to that."""
    outage: Callable | None = None
    """Given the emulator and the create's step, takes its one machine down."""
    variant: str = ""

    def __str__(self):
        return f"{self.kind}-{self.variant}".rstrip("-")


def cloud_kinds():
    return [kind for kind in KINDS if issubclass(spec_of(kind), CloudSpec)]


def samples_of(kind):
    name = f"tests.samples.{snake(kind)}"
    try:
        return importlib.import_module(name).SAMPLES
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return []


def all_samples():
    return [sample for kind in cloud_kinds() for sample in samples_of(kind)]
