"""What each marker does to a field's JSON."""

from typing import Annotated

from pulumi_hypercompute.core.schema.fields import Block, Change, dump
from pulumi_hypercompute.core.schema.mapper import NOT_SENT, Api, Dialect, from_json, json_path, to_json
from pulumi_hypercompute.core.schema.references import NETWORK, Location

HERE = Location("demo", "us-east5-b")


class Inner(Block):
    size_gb: Annotated[int, Api("params.size", encode=str)]
    user_labels: dict[str, str] | None = None


class Outer(Block):
    plain_name: str = ""
    type: Annotated[str, Api(always=True)] = "USUAL"
    network: Annotated[str | None, NETWORK] = None
    only_disk: Annotated[Inner | None, Api("disks", listed=True)] = None
    flat: Annotated[Inner | None, Api("")] = None
    zone: Annotated[str | None, NOT_SENT] = None
    wait: Annotated[bool, Change.LOCAL] = False


def test_defaults_and_local_fields_are_left_out_unless_always_sent():
    assert to_json(Outer(zone="z", wait=True), HERE) == {"type": "USUAL"}
    assert dump(from_json(Outer, {"type": "USUAL", "zone": "z", "wait": True, "disks": []})) == {}


def test_what_is_sent_reads_back_the_same():
    disk = Inner(size_gb=5, user_labels={"a_b": ""})
    spec = Outer(plain_name="x", network="ml", only_disk=disk, flat=Inner(size_gb=7))
    body = to_json(spec, HERE)
    assert body == {
        "plainName": "x",
        "type": "USUAL",
        "network": "projects/demo/global/networks/ml",
        "disks": [{"params": {"size": "5"}, "userLabels": {"a_b": ""}}],
        "params": {"size": "7"},
    }
    assert dump(from_json(Outer, body)) == dump(spec) | {"network": body["network"]}


def test_a_missing_required_field_is_zero_only_where_the_api_omits_zero_values():
    assert from_json(Inner, {}).size_gb == 0
    assert from_json(Inner, {}, Dialect(omits_zero_values=False)).size_gb is None


def test_a_json_path_keeps_map_keys_and_ends_at_a_list():
    assert json_path(Outer, ("flat", "user_labels", "a_b")) == ("userLabels", "a_b")
    assert json_path(Outer, ("only_disk", "size_gb")) == ("disks",)
