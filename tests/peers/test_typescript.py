"""A TypeScript program on the native plugin, through the Node SDK's Automation API."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.peer_fence import installed

pytestmark = pytest.mark.peers


def test_a_node_a_slice_and_a_fleet_go_through_up_edit_and_destroy(hypercompute_stack, hypercompute_emulator):
    stack, cloud, prefix = hypercompute_stack(), hypercompute_emulator, Path(installed("node"))
    stack.set_config("hypercompute:project", "demo")
    shutil.copy(Path(__file__).with_name("program.ts"), stack.folder)
    (stack.folder / "node_modules").symlink_to(prefix / "node_modules")

    def node(*arguments):
        command = [prefix / "bin" / "node", *arguments]
        done = subprocess.run(
            command, cwd=stack.folder, env=stack.env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs"]
    node("node_modules/typescript/bin/tsc", *options, "program.ts")

    assert json.loads(node("program.js")) == {"create": 8}
    first = stack.outputs()
    assert first["node"]["acceleratorType"] == "v6e-4"
    assert first["node"]["labels"] == {"cost_center": "a"}
    assert cloud.get(first["node"]["id"])["networkConfig"]["enableExternalIps"]
    assert first["group"].startswith("projects/lab/zones/us-east5-b/instanceGroupManagers/slice-")
    assert [bool(each["internalIp"]) for each in first["instances"]] == [True] * 4
    assert first["ready"] == 1
    template = cloud.get(cloud.get(first["group"])["instanceTemplate"].partition("/v1/")[2])
    assert int(template["properties"]["disks"][0]["initializeParams"]["diskSizeGb"]) == 201
    state = json.dumps(stack.state())
    assert "hunter2" not in state
    assert "plain-token" not in state
    assert '"customTimeouts": {"create": 420}' in state

    assert json.loads(node("program.js", "edited")) == {"update": 3, "same": 5}
    second = stack.outputs()
    assert (second["node"]["id"], second["node"]["labels"]) == (first["node"]["id"], {"cost_center": "b"})
    assert (second["group"], second["instances"], second["ready"]) == (first["group"], [], 2)

    stack.destroy()
    assert cloud.objects() == []
