"""The catalogue, and the command that prints it."""

import json

import pytest

from pulumi_hypercompute.catalog import shapes
from pulumi_hypercompute.cli import main


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["shapes", *arguments])
        return ended.value.code or capsys.readouterr().out

    return run


def test_every_listed_type_leads_back_to_its_own_row():
    for shape in filter(lambda shape: shape.is_tpu, shapes.catalogue()):
        assert shapes.of_type(shape.accelerator_type) == shape
        assert shapes.of_type(f"{shape.generation}-{shape.topology}") == shape
        assert not shape.machine_type or shapes.of_machine(shape.machine_type, shape.topology) == shape


def test_the_table_tells_cores_from_chips(command):
    assert command("v5p-8").splitlines() == [
        "TYPE   TOPOLOGY  CHIPS  HOSTS  MACHINE TYPE     RESOURCES",
        "v5p-8  2x2x1     4      1      ct5p-hightpu-4t  TpuNode, AcceleratorSlice",
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        (" V5E-8 ", ["v5litepod-8 2x4"]),
        ("v5p-512", ["v5p-512 4x8x8", "v5p-512 4x4x16"]),
        ("ironwood-4x4x16", ["tpu7x-512 4x4x16"]),
        ("2X4", ["v5litepod-8 2x4", "v6e-8 2x4"]),
        ("1x72", ["a4x-72 1x72", "a4x-max-72 1x72"]),
        ("a4x-72", ["a4x-72 1x72"]),
        ("ct6e-standard-8t", ["v6e-8 2x4"]),
    ],
)
def test_a_query_is_a_type_topology_or_machine_type(command, query, found):
    assert [
        f"{row['accelerator_type']} {row['topology']}" for row in json.loads(command(query, "--json"))
    ] == found


def test_a_gpu_series_lists_one_vm_of_each_machine_type(command):
    rows = json.loads(command("g4", "--json"))
    assert [(row["machine_type"], row["chips"]) for row in rows[-2:]] == [
        ("g4-standard-192", 4),
        ("g4-standard-384", 8),
    ]
    assert rows[0].keys() == json.loads(command("ct6e-standard-8t-tpu", "--json"))[0].keys()


def test_a_generation_or_nothing_lists_every_size(command):
    assert [row["chips"] for row in json.loads(command("trillium", "--json"))] == [
        1,
        4,
        8,
        16,
        32,
        64,
        128,
        256,
    ]
    assert len(command().splitlines()) == len(shapes.catalogue()) + 1


@pytest.mark.parametrize(
    ("query", "fix"), [("v6e-7", '"v6e-4" or "v6e-8"'), ("[bold]", "try one of"), ("3x3", "try one")]
)
def test_a_query_without_a_match_fails_with_the_fix(command, query, fix):
    assert command(query).startswith(f'error: "{query}": ') and fix in command(query)
