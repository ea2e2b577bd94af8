"""A plan lists its differences under Pulumi's property paths."""

# ruff: noqa: RUF012 (a block copies its defaults)
from typing import Annotated

import pytest

from pulumi_hypercompute.core.reconcile.state import DesiredState, StoredState
from pulumi_hypercompute.core.schema.fields import Block, Change, Flag, KeyedBy, load
from pulumi_hypercompute.core.schema.losses import Losses
from pulumi_hypercompute.core.schema.spec import CloudSpec
from pulumi_hypercompute.core.schema.unknown import UNKNOWN
from pulumi_hypercompute.engine.planning import plan
from pulumi_hypercompute.engine.state import ResourceMeta


class Pool(Block):
    id: str
    size: int = 1
    image: Annotated[str, Change.REPLACE] = "debian"
    tags: dict[str, str] = {}


class Farm(CloudSpec):
    noun = "farm"

    pools: Annotated[list[Pool], Change.IN_PLACE, KeyedBy("id")] = []
    spares: Annotated[list[Pool], Change.IN_PLACE] = []
    labels: Annotated[dict[str, str], Change.IN_PLACE] = {}
    zones: Annotated[list[str], Change.IN_PLACE, Flag.UNORDERED] = []


A, B = {"id": "a"}, {"id": "b.c"}


@pytest.fixture(autouse=True)
def nothing_to_lose(monkeypatch):
    """A farm has no folder, and so no losses.py."""
    monkeypatch.setattr("pulumi_hypercompute.engine.planning.losses_of", Losses)


def planned(old, new, secrets=(), replace_on=()):
    stored = StoredState(spec=load(Farm, old), owner="me", id="projects/demo/farms/it", status=Block())
    desired = DesiredState(spec=load(Farm, new), owner="me")
    return plan(stored, desired, ResourceMeta(replace_on=list(replace_on)), secrets, False)


def entries(result):
    return [(each.path, each.kind, each.replaces) for each in result.differences]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"pools": [A, B]}, {"pools": [B, A]}, []),
        ({"pools": [A, B]}, {"pools": [A, B | {"size": 2}]}, [("pools[1].size", "update", False)]),
        ({"pools": [A, B]}, {"pools": [B | {"image": "cos"}, A]}, [("pools[0].image", "update", True)]),
        ({"pools": [A, B]}, {"pools": [A]}, [("pools[1]", "delete", False)]),
        ({"pools": [A]}, {"pools": [B, A]}, [("pools[0]", "add", False)]),
        ({"pools": [A]}, {"pools": [A, {"id": UNKNOWN}]}, [("pools[1]", "add", False)]),
        ({"pools": [A]}, {"pools": UNKNOWN}, [("pools", "update", True)]),
        ({"spares": [A, B]}, {"spares": [A, B | {"size": 2}]}, [("spares[1].size", "update", False)]),
        ({"zones": ["x"]}, {"zones": ["y", "x"]}, [("zones", "update", False)]),
        ({"labels": {"team": "x"}}, {}, [("labels.team", "delete", False)]),
        ({}, {"labels": {"0": "x"}}, [('labels["0"]', "add", False)]),
        ({}, {"labels": {'say "hi"': "x"}}, [(r'labels["say \"hi\""]', "add", False)]),
        (
            {"pools": [B]},
            {"pools": [B | {"tags": {"example.com/env": "x"}}]},
            [('pools[0].tags["example.com/env"]', "add", False)],
        ),
    ],
)
def test_each_difference_has_its_property_path(old, new, expected):
    assert entries(planned(old, new)) == expected


def test_replace_on_changes_marks_only_the_paths_that_it_lists():
    result = planned({}, {"labels": {"run": "2", "team": "x"}}, replace_on=["labels.run"])
    assert entries(result) == [("labels.run", "add", True), ("labels.team", "add", False)]


def test_the_keys_of_a_secret_map_stay_out():
    result = planned({"labels": {"old": "x"}}, {"labels": {"new": "x"}}, secrets=["labels"])
    assert entries(result) == [("labels", "update", False)]


def test_a_refused_plan_keeps_its_differences():
    guarded = {"deletion_policy": "PREVENT"}
    result = planned(guarded | {"name": "one"}, guarded | {"name": "two"})
    assert result.refusal and entries(result) == [("name", "update", True)]
