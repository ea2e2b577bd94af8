"""A path in `replace_on_changes` means exactly that path."""

import pytest

from pulumi_hypercompute.clusters.cluster.spec import ClusterSpec
from pulumi_hypercompute.core.schema.differ import Differ
from pulumi_hypercompute.core.schema.fields import load
from pulumi_hypercompute.core.schema.paths import format_path, is_listed, parse_path, resolve
from pulumi_hypercompute.core.schema.references import Location
from pulumi_hypercompute.core.schema.unknown import UNKNOWN
from pulumi_hypercompute.tpu.node.spec import TpuNodeSpec

A, B = {"source_disk": "a"}, {"source_disk": "b"}
LABEL = {"labels": {"run": "1", "team": "x"}}, {"labels": {"run": "2", "team": "x"}}
MODE = {"data_disks": [A, B]}, {"data_disks": [A, B | {"mode": "READ_ONLY"}]}
ADDED = {"data_disks": [A]}, {"data_disks": [{"source_disk": "projects/p/zones/us-east5-b/disks/a"}, B]}
TAG = {"tags": ["a", "b"]}, {"tags": ["a", "c"]}
HIDDEN = {"data_disks": [A, B]}, {"data_disks": [A, UNKNOWN]}
ADDRESS = {}, {"network_config": {"enable_external_ips": True}}


def listed(block, path, old, new):
    old, new, differ = load(block, old), load(block, new), Differ(Location("p", "us-east5-b"))
    return any(is_listed(change, [path], old, new, differ) for change in differ.compare(old, new))


@pytest.mark.parametrize(
    ("edit", "reached", "missed"),
    [
        (LABEL, ["labels", "labels.run", 'labels["run"]', "labels.*", "*", ""], ["labels.team", "labels.ru"]),
        (
            MODE,
            ["dataDisks[1]", "data_disks[*].mode", "data_disks.1.mode"],
            ["data_disks[0]", "data_disks[2]"],
        ),
        (MODE, ["data_disks[1].*"], ["data_disks[*].sourceDisk", "data_disks[0].mode"]),
        (
            ADDED,
            ["data_disks[1]", "data_disks[*].source_disk"],
            ["data_disks[0]", "data_disks[0].source_disk"],
        ),
        (TAG, ["tags[1]", "tags[*]"], ["tags[0]", "nothing"]),
        (HIDDEN, ["data_disks[1].mode"], ["data_disks[0].mode"]),
        (ADDRESS, ["networkConfig", "*.enableExternalIps"], ["network_config.network", "*.network"]),
    ],
)
def test_a_path_reaches_only_the_values_that_it_names(edit, reached, missed):
    assert [path for path in [*reached, *missed] if listed(TpuNodeSpec, path, *edit)] == reached


def test_an_item_of_a_keyed_list_is_found_by_index_or_by_key():
    old, new = (
        {"slurm": {"node_sets": [{"id": "a"}, {"id": "b", "static_node_count": count}]}} for count in (1, 2)
    )
    paths = ["slurm.nodeSets[1]", "slurm.node_sets.b", "slurm.nodeSets[0]", "slurm.node_sets.a"]
    assert [listed(ClusterSpec, path, old, new) for path in paths] == [True, True, False, False]


def test_a_key_keeps_its_spelling_even_if_it_looks_like_a_field():
    assert resolve(TpuNodeSpec, "metadata.acceleratorType") == [("metadata", "acceleratorType")]


@pytest.mark.parametrize("text", ["*", "a[0].b", 'a["b.c"][*]', r'a["say \"hi\""]', 'a["0"]'])
def test_a_path_is_written_as_it_was_read(text):
    assert format_path(parse_path(text)) == text
