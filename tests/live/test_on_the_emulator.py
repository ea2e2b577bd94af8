"""The live test, run on the emulator and behind the fence."""

import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

from pulumi_hypercompute.emulator import Fault, Scenario
from pulumi_hypercompute.sandbox.fence import shared_fence

pytestmark = pytest.mark.cli

SCRIPT = ("tests.live.check",)
TEST = ("pytest", "-rs", "-p", "no:cacheprovider", "tests/live/test_google_cloud.py")
OPT_IN = {"HYPERCOMPUTE_LIVE_PROJECT": "demo", "HYPERCOMPUTE_LIVE_ZONE": "us-west4-a"}


@pytest.fixture
def cloud(start_cloud):
    return start_cloud(Scenario.instant())


@pytest.fixture
def start(cloud, request, tmp_path):
    """Starts a module on the emulator, without the HYPERCOMPUTE_LIVE_ variables of whoever runs the tests."""
    started = []

    def start(command, **variables):
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("HYPERCOMPUTE_LIVE_", "PYTEST_"))
        }
        environment |= dict.fromkeys(
            ("HYPERCOMPUTE_EMULATOR_HOST", "HYPERCOMPUTE_LIVE_EMULATOR_HOST"), cloud.address
        )
        process = subprocess.Popen(
            [sys.executable, "-m", *command],
            cwd=request.config.rootpath,
            env=environment | shared_fence().variables() | {"TMPDIR": str(tmp_path)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()


def finish(process, status):
    text = process.communicate(timeout=600)[0]
    assert process.returncode == status, text
    return text


def changes(cloud, method):
    return [each for each in cloud.requests if each.method == method and each.status == 200]


def test_it_states_its_cost_and_does_nothing_until_somebody_opts_in(cloud, start):
    assert re.search(r"SKIPPED.* Cost: one spot v5litepod-1", finish(start(TEST), 0))
    assert finish(start(SCRIPT), 2).startswith("Cost: ")
    assert not cloud.requests


def test_every_part_passes_is_saved_and_leaves_nothing(cloud, start, tmp_path):
    saved = tmp_path / "answers.jsonl"
    parts = {"ZONE": "us-east5-a", "TPU": "v6e-1", "QUEUED": "v6e-1", "SLICE": "v6e-16", "SAVE": str(saved)}
    text = finish(start(TEST, **OPT_IN | {f"HYPERCOMPUTE_LIVE_{k}": v for k, v in parts.items()}), 0)
    stated = text.index("v6e-16 slice (16 chips on 4 VMs)")
    assert stated < text.index("$ pulumi up") < text.index("Nothing is left.\nPASSED")
    assert [len(changes(cloud, method)) for method in ("PATCH", "DELETE")] == [2, 8]
    assert not cloud.objects()

    answers = saved.read_text()
    assert sum(json.loads(line)["method"] == "DELETE" for line in answers.splitlines()) >= 8
    assert "<address-1>" in answers
    assert not re.search(r"\bdemo\b|\b10\.\d+\.\d+\.\d+", answers)


def test_it_cleans_up_with_the_users_credentials_when_both_up_and_destroy_fail(cloud, start):
    cloud.inject(Fault("bad-request", "POST", "/instanceGroupManagers$"))
    cloud.inject(Fault("permission", "DELETE", "/nodes/"))
    # The way a real run goes, but for the endpoints.
    as_if_real = {
        "HYPERCOMPUTE_EMULATOR_HOST": "",
        "GOOGLE_OAUTH_ACCESS_TOKEN": "throw-away",
        "GOOGLE_TPU_V2_CUSTOM_ENDPOINT": cloud.url,
        "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": cloud.url,
    }
    text = finish(start(SCRIPT, **OPT_IN, **as_if_real), 1)

    assert "FAILED: `pulumi up` failed; `pulumi destroy` failed" in text
    assert re.search("Removed .*/nodes/hc-live-", text)
    assert not cloud.objects()
    assert {each.headers["Authorization"] for each in cloud.requests} == {"Bearer throw-away"}


def test_ctrl_c_during_a_create_cleans_up_however_often_it_is_pressed(cloud, start):
    cloud.scenario.durations.node_create = 3600
    requested = threading.Event()
    cloud.on_exchange(lambda each: "nodeId" in each.query and requested.set())
    process = start(SCRIPT, **OPT_IN)
    while not requested.wait(0.1):
        assert process.poll() is None, process.stdout.read()

    os.killpg(process.pid, signal.SIGINT)
    assert any(line.startswith("$ pulumi destroy") for line in process.stdout)
    os.killpg(process.pid, signal.SIGINT)
    cloud.advance(3600)

    assert finish(process, 130).endswith("Nothing is left.\nINTERRUPTED\n")
    assert not cloud.objects()


def test_what_cannot_be_removed_is_named_and_a_later_clean_up_takes_only_that(cloud, start, engine):
    name = "hc-live-0123456789ab"
    for each in (name, "somebody-elses"):
        engine.up("TpuNode", each, name=each, zone="us-west4-a", accelerator_type="v5litepod-1")
    engine.up("TpuQueuedResource", "q", name=f"{name}-queued", zone="us-west4-a", accelerator_type="v5e-1")
    engine.up(
        "InstanceTemplate", f"{name}-slice-template", region="us-west4", machine_type="ct6e-standard-4t"
    )
    command = [*SCRIPT, "--clean-up", name]

    cloud.inject(Fault("permission", "DELETE", "/nodes/"))
    assert re.search(f"MAY BE LEFT: .*/nodes/{name}", finish(start(command, **OPT_IN), 3))
    finish(start(command, **OPT_IN), 0)
    assert "Give the name that a run printed" in finish(start([*command[:-1], "somebody-elses"], **OPT_IN), 2)
    assert [row.name.rpartition("/")[2] for row in cloud.objects()] == ["somebody-elses"]
