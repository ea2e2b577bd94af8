import json
import shutil
from pathlib import Path

import pytest

from pulumi_hypercompute.emulator import Emulator, EmulatorError, ManualClock
from tests.emulator.client import (
    CLUSTERS,
    GROUPS,
    START,
    TPU,
    ZONE,
    Cloud,
    cluster,
    node,
    queued,
    slice_group,
)

VERSION_1 = Path(__file__).parent / "saved" / "version-1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cloud.json"


def leave_work_under_way(cloud):
    """This is also what wrote saved/version-1.json."""
    cloud.prepare_slice()
    cloud.ok("POST", f"{TPU}/nodes?nodeId=a", node())
    cloud.ok("POST", GROUPS, slice_group())
    cloud.ok("POST", f"{CLUSTERS}?clusterId=lab", cluster())
    cloud.advance(1)
    cloud.stock_out(ZONE)
    cloud.ok("POST", f"{TPU}/queuedResources?queuedResourceId=q", queued())
    cloud.advance(2)


@pytest.mark.parametrize("source", ["just saved", "checked in"])
def test_saved_work_carries_on(path, source):
    if source == "checked in":
        shutil.copy(VERSION_1, path)
    else:
        with Cloud(state_file=path) as cloud:
            leave_work_under_way(cloud)
    with Cloud(state_file=path, clock=ManualClock(START + 123)) as cloud:
        assert cloud.states()["a"] == "CREATING"
        cloud.advance(60)
        ready = dict.fromkeys(("a", "w", "t", "lab"), "READY")
        assert cloud.states() == ready | {"g": "ACTIVE", "q": "WAITING_FOR_RESOURCES"}
        cloud.restock(ZONE)
        cloud.set_quota(ZONE, 40)
        cloud.refused("POST", f"{TPU}/nodes?nodeId=b", node(), 429)
        cloud.run("DELETE", f"{GROUPS}/g")
        assert cloud.states() == ready | {"n": "READY", "q": "ACTIVE"}
        assert all(each["done"] for each in cloud.read(f"{TPU}/operations")["operations"])


def test_time_that_was_skipped_stays_skipped(path):
    with Emulator(state_file=path) as emulator:
        emulator.advance(86400)
        then = emulator.clock.now()
    with Emulator(state_file=path) as emulator:
        assert emulator.clock.now() >= then


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "damaged"),
        (lambda text: text.replace("CREATING", "READY", 1), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left(path, spoil, words):
    path.write_text(spoiled := spoil(VERSION_1.read_text()))
    emulator = Emulator(state_file=path)
    with pytest.raises(EmulatorError, match=words):
        emulator.start()
    emulator.advance(1)
    assert path.read_text() == spoiled


def test_two_emulators_cannot_share_a_file(path):
    with Emulator(state_file=path), pytest.raises(EmulatorError, match="Another emulator"):
        Emulator(state_file=path).start()
    with Emulator(state_file=path) as emulator:
        assert emulator.objects() == []


def test_a_save_that_fails_keeps_the_earlier_file(path):
    with Cloud(state_file=path) as cloud:
        cloud.ok("POST", f"{TPU}/nodes?nodeId=a", node())
        before = path.read_bytes()
        Path(f"{path}.new").mkdir()
        assert "Cannot save" in cloud.refused("POST", f"{TPU}/nodes?nodeId=b", node(), 500)
        assert path.read_bytes() == before
