"""The benchmarks' verdicts, and how a run is recorded. Nothing is measured here."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from benchmarks import page
from benchmarks.__main__ import LINES
from benchmarks.results import Result


@pytest.mark.parametrize(
    ("target", "meets", "misses"),
    [({"at_most": 60}, 60, 61), ({"at_most_times": 1.5}, 3, 3.01), ({"at_least": 200}, 200, 199)],
)
def test_a_target_is_met_up_to_its_limit_and_missed_beyond(target, meets, misses):
    assert Result("work", meets, "s", {"floor": 2}, **target).met is True
    assert Result("work", misses, "s", {"floor": 2}, **target).met is False


def test_a_run_replaces_its_own_lines_and_keeps_the_others_and_the_method(tmp_path):
    copy, file = shutil.copy(page.PAGE, tmp_path / "benchmarks.md"), tmp_path / "recorded.json"
    file.write_text("{}")
    first = {"a": [Result("outdated", 1.0, "s", {"peer": 2.0})], "b": [Result("kept", 40, "reads")]}
    page.record(first, "Earlier.", 3, file)
    second = {"a": [Result("a < b", 4.0, "s", {"peer": 2.0}, at_most_times=1)]}
    page.write(["a", "b", "c"], page.record(second, "Later.", 0.5, file), copy)

    text = copy.read_text()
    assert (
        "| a < b | 4.00 s | peer: 2.00 s | no slower | 2.00 times: **missed** |\n| kept | 40 reads |" in text
    )
    assert "- `a` (0.5): Later.\n- `b` (3): Earlier.\n- `c`: Not measured yet." in text
    assert "outdated" not in text
    assert text.partition("## Method")[2] == page.PAGE.read_text().partition("## Method")[2] != ""
    _, ours, peer = ElementTree.parse(copy.with_suffix(".svg")).findall("{*}rect")
    assert float(ours.get("width")) == 2 * float(peer.get("width"))


def test_the_page_shows_the_recorded_figures_and_the_method_of_every_line(tmp_path):
    copy = shutil.copy(page.PAGE, tmp_path / "benchmarks.md")
    page.write(list(LINES), json.loads(page.RECORDED.read_bytes()), copy)
    assert copy.read_text() == page.PAGE.read_text()
    assert [line for line in LINES if f"`{line}`" not in copy.read_text().partition("## Method")[2]] == []
