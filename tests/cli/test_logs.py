"""`hypercompute logs`."""

import json

import pytest

from pulumi_hypercompute.cli.live.serial import StartupScript, is_startup
from pulumi_hypercompute.emulator import Scenario
from tests.cli import kit
from tests.support.stand_in_ssh import StandIn

RUNNER = "Jun 14 10:24:31 vm google_metadata_script_runner[1690]:"


@pytest.fixture
def cloud(start_cloud):
    return start_cloud(Scenario.instant())


@pytest.fixture
def vms(engine):
    made = kit.gpus(engine, template={"metadata": {"startup-script": "make"}})
    return [vm["name"] for vm in made.outputs["instances"]]


def test_each_vms_lines_have_its_name_and_the_startup_script_is_summed_up(cloud, command, vms):
    lines = ["Starting startup scripts.", "startup-script: no such file", "startup-script exit status 127"]
    cloud.write_serial_output(vms[1], "".join(f"{RUNNER} {line}\r\n" for line in lines) + "login: ")
    text = command("logs gpus")
    assert f"[{vms[0]}] [    0.000000] Linux version" in text
    assert command.out.endswith(f"[{vms[1]}] login: \n")
    assert f"The startup script has finished on {vms[0]}.\n" in text
    assert f"The startup script failed with status 127 on {vms[1]}.\n" in text
    command("logs gpus --startup --worker 1 --tail 3")
    assert command.out.splitlines() == [f"[{vms[1]}] {RUNNER} {line}" for line in lines]


@pytest.mark.parametrize(
    ("lines", "result"),
    [
        (["Starting startup scripts (version 20220622.00)."], "has not finished"),
        (["Starting startup scripts.", "No startup scripts to run."], "is not set"),
        (
            ['Script "startup-script" failed with error: exit status 2', "Finished running startup scripts."],
            "failed with status 2",
        ),
        (
            [
                "startup-script-url exit status 1",
                "Starting startup scripts.",
                "Finished running startup scripts.",
            ],
            "has finished",
        ),
        (["Starting startup scripts.", "startup-script: apt exit status 100"], "has not finished"),
    ],
)
def test_the_latest_run_of_the_script_counts(lines, result):
    script = StartupScript()
    for line in lines:
        assert is_startup(f"{RUNNER} {line}")
        script.read(f"{RUNNER} {line}")
    assert script.result == result
    assert not is_startup(f"{RUNNER} Starting shutdown scripts.")


def test_no_control_character_reaches_the_terminal(cloud, command, vms):
    cloud.write_serial_output(vms[0], "".join(map(chr, range(0xA0))) + "\x1b]52;c;eA==\x07\x1b[31m\u202eé\n")
    text = command("logs gpus")
    assert text.replace("\n", "").replace("\t", "").isprintable()
    assert r"\x1b]52;c;eA==\x07\u202eé" in text
    command("logs gpus --json --worker 0 --tail 1")
    assert json.loads(command.out)["line"].endswith(r"\x07\u202eé")


def test_following_repeats_nothing_and_goes_on_through_a_reboot_and_a_new_vm(
    engine, cloud, command, vms, monkeypatch
):
    def interrupt():
        raise KeyboardInterrupt

    def recreate():
        cloud.scenario.durations.group_create = 10
        group = engine.state["gpus"].id
        cloud._service.answer("POST", f"/compute/v1/{group}/recreateInstances", {}, {"instances": vms[:1]})

    cloud.scenario.durations.maintenance = 10
    steps = iter(
        [
            lambda: cloud.write_serial_output(vms[0], "half "),
            lambda: cloud.write_serial_output(vms[0], "a line\n"),
            lambda: cloud.schedule_maintenance(vms[0], 0),
            lambda: None,
            lambda: cloud.advance(10),
            recreate,
            lambda: cloud.advance(10),
            lambda: cloud.write_serial_output(vms[0], "x" * 2**20 + "\nlast\n"),
            interrupt,
        ]
    )
    monkeypatch.setattr(cloud.clock, "sleep", lambda _: next(steps)())
    text = command("logs gpus --worker 0 --follow --tail 0", 130)
    counts = {"] half a line\n": 1, "Power down": 1, "Linux version": 2, "] last\n": 1}
    counts |= {"while it is not running": 2, "started afresh": 1, "6 bytes are missing": 1}
    assert {words: text.count(words) for words in counts} == counts


def test_a_vm_that_is_down_hides_no_other(cloud, command, vms):
    cloud.scenario.durations.maintenance = 10
    cloud.schedule_maintenance(vms[0], 0)
    text = command("logs gpus", 1)
    assert f"[{vms[1]}] " in text
    assert f'"gpus" is short: {vms[0]} is REPAIRING for maintenance' in text
    assert text.endswith(f"The log of {vms[0]} could not be read.")


def test_a_group_whose_vms_cannot_be_made_says_why(engine, cloud, command):
    cloud.stock_out(kit.ZONE)
    kit.group(engine, wait_until="queued")
    assert "out of stock" in command("logs pod", 1)


def test_a_tpu_nodes_log_is_read_from_its_journal(engine, command, monkeypatch, tmp_path):
    name = kit.node(engine).outputs["name"]
    assert "The stack is emulated" in command("logs train", 1)
    (tmp_path / "guest").mkdir()
    sudo = tmp_path / "guest" / "sudo"
    sudo.write_text(f'#!/bin/sh\nprintf "%s\\a\\n" "$*"\necho "{RUNNER} startup-script exit status 3"\n')
    sudo.chmod(0o755)
    monkeypatch.setenv("PATH", f"{sudo.parent}:{StandIn(tmp_path).path}")
    text = command("logs train --ssh --allow-emulated --worker 1-2")
    asked = r"-n journalctl --unit=google-startup-scripts.service --boot --no-pager --lines=all\x07"
    assert {f"[{name}/{worker}] {asked}" for worker in (1, 2)} < set(text.splitlines())
    assert f"The startup script failed with status 3 on {name}/1, {name}/2." in text
    text = command("logs train --ssh --allow-emulated --worker 1 --tail 9 --follow")
    assert "--lines=9 --follow" in text
    assert "The startup script" not in text
