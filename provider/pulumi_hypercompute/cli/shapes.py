"""`hypercompute shapes`: the catalogue of accelerator types."""

import contextlib
import json
import re
from typing import Annotated

import typer

from pulumi_hypercompute.catalog import shapes as catalogue
from pulumi_hypercompute.catalog.families import FAMILIES
from pulumi_hypercompute.catalog.shapes import GENERATIONS, Shape
from pulumi_hypercompute.core.schema import values
from pulumi_hypercompute.core.schema.parsing import format_value
from pulumi_hypercompute.errors import HypercomputeError

from ._table import table

_COLUMNS = {
    "TYPE": "accelerator_type",
    "TOPOLOGY": "topology",
    "CHIPS": "chips",
    "HOSTS": "hosts",
    "MACHINE TYPE": "machine_type",
    "RESOURCES": "resources",
}


def shapes(
    query: Annotated[
        str,
        typer.Argument(
            metavar="QUERY", help="A generation (v5e, a3), type (v5p-512), topology (4x4) or machine type."
        ),
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """List accelerator types and their shapes.

    Each row has the topology, chips, hosts and machine type. It makes no call.
    """
    word = query.strip().lower()
    rows = _gpu_rows(word)
    try:
        rows += [_row(shape) for shape in _matching(word.removesuffix("-tpu"))]
    except ValueError as error:
        if not rows:
            raise HypercomputeError(f"{format_value(query)}: {error}") from None
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        print(table([list(_COLUMNS), *([_cell(row[key]) for key in _COLUMNS.values()] for row in rows)]))


def _cell(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value or "-")


def _row(shape: Shape) -> dict[str, object]:
    generation = GENERATIONS.get(shape.generation)
    offered = {
        "TpuNode": generation and generation.api_enum,
        "AcceleratorSlice": generation is None or generation.in_groups,
    }
    return {
        "generation": shape.generation,
        "accelerator_type": shape.accelerator_type,
        "topology": shape.topology,
        "chips": shape.chips,
        "hosts": shape.hosts,
        "machine_type": shape.machine_type,
        "runtime_version": generation.runtime if generation else None,
        "resources": [name for name, offers in offered.items() if offers],
    }


def _gpu_rows(query: str) -> list[dict[str, object]]:
    """One VM of each GPU machine type that the query names or starts, where there is no topology."""
    return [
        dict.fromkeys(("accelerator_type", "topology", "runtime_version"))
        | {"generation": row.name, "chips": chips, "hosts": 1, "machine_type": name}
        | {"resources": ["AcceleratorSlice"]}
        for row in FAMILIES
        if row.accelerator == "GPU" and row.topology is None
        for name, chips in row.sizes.items()
        if f"{name}-".startswith(f"{query}-") and "-custom-" not in name
    ]


def _matching(query: str) -> list[Shape]:
    """Raises ValueError, with the fix, if nothing matches."""
    every = catalogue.catalogue()
    if generation := catalogue.generation_named(query):
        return [shape for shape in every if shape.generation == generation.name]
    if re.fullmatch(r"[0-9]+( *x *[0-9]+)+", query):
        found = _with_topology(catalogue.normalize_topology(query), every)
    elif re.fullmatch(r".+-[0-9][0-9x]*(:.*)?", query) and (shape := catalogue.of_type(query)):
        generation = GENERATIONS[shape.generation]
        named = "x" in query.rpartition("-")[2]
        topologies = [shape.topology] if named else catalogue.topologies_for(generation, shape.chips)
        found = [catalogue.of_topology(generation, topology) for topology in topologies]
    else:
        found = [shape for shape in every if query in f"{shape.accelerator_type} {shape.machine_type or ''}"]
    if not found:
        names = dict.fromkeys(shape.generation for shape in every)
        fix = values.did_you_mean(query.partition("-")[0], names) or f"try one of {', '.join(names)}"
        raise ValueError(f"no shape matches; {fix}")
    return found


def _with_topology(topology: str, every: list[Shape]) -> list[Shape]:
    found = []
    for generation in GENERATIONS.values():
        with contextlib.suppress(ValueError):
            found.append(catalogue.of_topology(generation, topology))
    return found + [shape for shape in every if not shape.is_tpu and shape.topology == topology]
