"""The report script, run by real shells and a real curl, and judged by the real reader."""

import hashlib
import json

import pytest

from pulumi_hypercompute.workers.group.probes.guest_attributes import GuestAttributesProbe
from pulumi_hypercompute.workers.group.results import RequiredDevices, explain
from pulumi_hypercompute.workers.shared import report as worker_report
from pulumi_hypercompute.workers.shared.report import report_script
from tests.workers.guest import GOOGLE, NVIDIA, Guest

FOUR = RequiredDevices("TPU", 4)


@pytest.fixture
def guest(tmp_path):
    with Guest(tmp_path / "a vm") as guest:
        guest.plug("0000:00:01.0", GOOGLE, "0x0042", "0x020000")  # The network card.
        guest.plug("0000:00:02.0", GOOGLE, "0x001f", "0x010802")  # The boot disk.
        yield guest


def judge(guest, required, token=None):
    probe = GuestAttributesProbe(token)
    probe.poll({"vm": guest.next_report()}, required, 0)
    return probe.poll({"vm": guest.next_report()}, required, 15)


@pytest.mark.parametrize("device", ["0x0027", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076"])
def test_counts_the_chips_of_each_generation(guest, device):
    guest.plug_tpus(4, device)
    guest.run(report_script())
    outcome = judge(guest, FOUR)
    assert not outcome.problems
    assert [chip.incarnation for chip in outcome.devices["vm"]] == [guest.boot_id] * 4


def test_the_functions_of_a_tpu7x_chip_count_once(guest):
    for bus in range(4):
        for function in range(3):
            guest.plug(f"0000:c{bus}:00.{function}", GOOGLE, "0x0076", driver=function > 0)
    guest.run(report_script())
    assert len(judge(guest, RequiredDevices("TPU")).devices["vm"]) == 4


def test_counts_gpus_and_not_their_switches(guest):
    for bus in range(8):
        guest.plug(f"0000:8{bus}:00.0", NVIDIA, "0x2901", "0x030200")
    guest.plug("0000:90:00.0", NVIDIA, "0x22a3", "0x068000")
    guest.run(report_script())
    assert len(judge(guest, RequiredDevices("GPU")).devices["vm"]) == 8


def test_a_host_without_chips_says_so(guest):
    guest.run(report_script())
    assert explain(judge(guest, FOUR).problems) == "  vm: expected 4 TPU devices, found no device"


def test_chips_count_only_once_they_have_a_driver(guest):
    guest.plug_tpus(4, driver=False)
    guest.run(report_script())
    assert judge(guest, FOUR).problems[0].found == "4 chips with no kernel driver"
    guest.plug_tpus(4)
    assert any(not judge(guest, FOUR).problems for _ in range(50))


@pytest.mark.parametrize(("shell", "options"), [("sh", "-euf"), ("bash", "-euf -o pipefail")])
def test_a_strict_script_goes_on_undisturbed_and_an_outage_is_outlived(guest, shell, options):
    guest.plug_tpus(4)
    guest.refusals = 2
    (guest.root / "sys/bus/pci/devices/0000:00:1f.0").mkdir()
    assert guest.run(f'set {options}\nbeat=mine\n{report_script()}echo "$beat"', shell) == (0, "mine\n")
    assert not judge(guest, FOUR).problems


def test_any_text_is_a_token_and_none_of_it_is_published(guest):
    token = "'; echo planted $(id) `id` \"%s\n@PATH@"
    guest.plug_tpus(1)
    assert guest.run(report_script(token)) == (0, "")
    assert "planted" not in report_script(token) + guest.next_report()
    assert not judge(guest, RequiredDevices("TPU", 1), token).problems


def test_an_earlier_deployment_fails_until_the_new_script_takes_over(guest):
    guest.plug_tpus(4)
    guest.run(report_script("one"))
    assert "another deployment" in judge(guest, FOUR, "two").problems[0].found
    guest.run(report_script("two"))
    while json.loads(guest.next_report())["token"] != worker_report.digest("two"):
        pass
    tokens = [json.loads(guest.next_report())["token"] for _ in range(6)]
    assert tokens.count(worker_report.digest("one")) <= 1  # A write that was already on its way.


def test_a_report_left_by_an_earlier_boot_never_passes(guest):
    guest.plug_tpus(4)
    guest.run(report_script("same"))
    left = guest.next_report()
    guest.power_off()
    probe = GuestAttributesProbe("same")
    for now in range(0, 120, 12):
        assert "earlier boot" in probe.poll({"vm": left}, FOUR, now).problems[0].found
    guest.run(report_script("same"))
    while guest.boot_id not in (report := guest.next_report()):
        pass
    assert "just rebooted" in probe.poll({"vm": report}, FOUR, 120).problems[0].found
    assert probe.poll({"vm": guest.next_report()}, FOUR, 132).devices["vm"][0].incarnation == guest.boot_id


def test_a_host_that_falls_silent_stops_passing(guest):
    guest.plug_tpus(4)
    guest.run(report_script())
    probe = GuestAttributesProbe(None)
    probe.poll({"vm": guest.next_report()}, FOUR, 0)
    last = guest.next_report()
    assert [bool(probe.poll({"vm": last}, FOUR, now).problems) for now in (12, 24, 80)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("report", ["", "4", "{", '{"format": 2}', "[" * 100_000, "\x1b[2J"], ids=range(6))
def test_a_garbled_report_is_a_finding(report):
    (problem,) = GuestAttributesProbe(None).poll({"vm": report}, FOUR, 0).problems
    assert problem.found == "a garbled report"


def test_writes_and_reads_stay_within_googles_ten_queries_a_minute():
    assert 60 / worker_report.WRITE_SECONDS + 60 / worker_report.READ_SECONDS < 10


def test_the_script_text_never_changes_since_it_is_part_of_users_metadata():
    assert hashlib.sha256(report_script("v1").encode()).hexdigest().startswith("2522e12fd914aecc")
