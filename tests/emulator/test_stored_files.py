"""Files from release 0.1 open whole, behave as they did, and are written under the same keys."""

import json
import shutil

import pytest

from pulumi_hypercompute.emulator import Scenario
from tests.emulator import stored_sample
from tests.emulator.stored_sample import SAVED


@pytest.fixture
def path(tmp_path):
    return shutil.copy(SAVED / "every-key.json", tmp_path / "cloud.json")


def restricted(value, model):
    """The value without the keys that the model lacks, since a later release may add some."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: restricted(value[key], model[key]) for key in model if key in value}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return list(map(restricted, value, model))
    return value


def stored_keys(path):
    saved = json.loads(path.read_text())
    world = saved["world"]
    keys = {*saved, *world, *world["counters"], *(f"waiting {name}" for name in world["waiting"].values())}
    keys |= {f"zone {key}" for changes in world["zone_changes"].values() for key in changes}
    keys |= {
        f"event {name}({' '.join(sorted(arguments))})" for _, _, name, _, _, arguments in world["events"]
    }
    for record in world["records"]:
        own = [*record, *(f"notes.{key}" for key in record["notes"])]
        own += [f"holds.{pool.partition('/')[0]}" for pool in record["holds"]]
        own += [f"pending.{key}" for each in record["notes"].get("pending", []) for key in each]
        own += [f"body.{key}" for key in record["body"] if record["kind"] == "operation"]
        keys |= {f"{record['kind']} {key}" for key in own}
    return keys


def test_a_saved_cloud_reads_the_same_and_carries_on_the_same(path):
    expected = json.loads((SAVED / "every-key.observed.json").read_text())
    with stored_sample.reopened(path) as cloud:
        assert restricted(stored_sample.observe(cloud), expected) == expected


def test_a_saved_cloud_is_written_back_whole(path):
    before = json.loads(path.read_text())["world"]
    with stored_sample.reopened(path) as cloud:
        cloud.restock("us-west1-a")
    after = json.loads(path.read_text())["world"]
    assert after["zone_changes"].pop("us-west1-a") == {"stocked_out": False}
    for world in (before, after):
        world["events"].sort()
    assert restricted(after, before) == before


def test_new_objects_are_stored_under_the_same_keys(tmp_path):
    stored_sample.write(tmp_path / "new.json")
    assert stored_keys(SAVED / "every-key.json") - stored_keys(tmp_path / "new.json") == set()


@pytest.mark.parametrize("name", ["every-setting.yaml", "every-setting.json"])
def test_every_scenario_key_means_what_it_did(name):
    expected = json.loads((SAVED / "every-setting.json").read_text())
    assert restricted(Scenario.load(SAVED / name).model_dump(), expected) == expected
