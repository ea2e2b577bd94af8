"""Python values in arguments are converted where their meaning is plain, and refused by name otherwise."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import io
import ipaddress
import itertools
import pathlib
import types
import uuid

import pulumi
import pytest

from pulumi_hypercompute.resources._arguments import with_outputs

Capacity = enum.Enum("Capacity", {"SPOT": "spot"})
Key = enum.Enum("Key", {"TEAM": "team"}, type=str)
Numbered = enum.Enum("Numbered", ["SPOT"])
Size = enum.IntEnum("Size", {"FOUR": 4})
Disk = dataclasses.make_dataclass("Disk", ["source_disk", "mode"])
LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (b"echo \xc3\xa9", "echo é"),
        (bytearray(b"\xef\xbb\xbf#!/bin/sh"), "#!/bin/sh"),
        (memoryview(b""), ""),
        (Capacity.SPOT, "spot"),
        (Size.FOUR, 4),
        ({Key.TEAM: Key.TEAM, b"a": 0, 7: False}, {"team": "team", "a": 0, "7": False}),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), "2026-01-02T00:00:00+00:00"),
        (datetime.timedelta(hours=2), "7200s"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (ipaddress.ip_network("10.0.0.0/29"), "10.0.0.0/29"),
        (decimal.Decimal("1.10"), "1.10"),
        (fractions.Fraction(1, 2), 0.5),
        (2**63 + 1, "9223372036854775809"),
        (collections.UserString("ab"), "ab"),
        ((letter for letter in "ab"), ["a", "b"]),
        (map(str.encode, "ab"), ["a", "b"]),
        (range(2), [0, 1]),
        (collections.deque([Capacity.SPOT]), ["spot"]),
        ({b"b", "a"}, ["a", "b"]),
        (Disk("data", Capacity.SPOT), {"source_disk": "data", "mode": "spot"}),
    ],
)
def test_a_value_with_a_plain_meaning_is_converted(value, sent):
    assert repr(with_outputs({"it": value})) == repr({"it": sent})


def test_a_generator_gives_its_items_to_every_resource():
    tags = (tag for tag in "ab")
    assert [with_outputs({"tags": tags})["tags"] for _ in range(2)] == [["a", "b"]] * 2


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (b"\xff", "is not UTF-8 text"),
        ("\ud83d", "is not UTF-8 text"),
        (io.StringIO("echo"), "is an open file. Pass its read()"),
        (pathlib.Path("boot.sh"), "is the path boot.sh. Pass its read_text()"),
        (Numbered.SPOT, "is a member of Numbered. Pass its name or its value"),
        (float("nan"), "is not a finite number"),
        (itertools.count(), "has more than 100,000 items"),
        (types.SimpleNamespace(a=1), "is of the type SimpleNamespace"),
        (pulumi.StringAsset("echo"), "is of the type StringAsset"),
        (print, "is of the type builtin_function_or_method"),
        (dict, "is of the type type"),
    ],
    ids=itertools.count(),
)
def test_any_other_value_is_refused_by_its_path(value, words):
    with pytest.raises(pulumi.RunError) as raised:
        with_outputs({"metadata": {"startup-script": value}}, "train")
    assert str(raised.value).startswith(f"train: metadata.startup-script {words}")


def test_a_list_that_contains_itself_is_refused():
    with pytest.raises(pulumi.RunError, match="train: tags is nested too deeply"):
        with_outputs({"tags": LOOP}, "train")
