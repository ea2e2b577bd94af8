"""The benchmarks' verdicts, and how a run is recorded. Nothing is measured here."""

import shutil
from xml.etree import ElementTree

import pytest

from benchmarks import page
from benchmarks.results import Result


@pytest.mark.parametrize(
    ("target", "meets", "misses"),
    [({"at_most": 60}, 60, 61), ({"at_most_times": 1.5}, 3, 3.01), ({"at_least": 200}, 200, 199)],
)
def test_a_target_is_met_up_to_its_limit_and_missed_beyond(target, meets, misses):
    assert Result("work", meets, "s", {"floor": 2}, **target).met is True
    assert Result("work", misses, "s", {"floor": 2}, **target).met is False


def test_a_run_replaces_the_last_one_and_keeps_the_method(tmp_path):
    copy = shutil.copy(page.PAGE, tmp_path / "benchmarks.md")
    page.write([Result("earlier work", 1.0, "s", {"peer": 2.0})], "Earlier.", copy)
    page.write([Result("a < b", 4.0, "s", {"peer": 2.0}, at_most_times=1)], "Later.", copy)

    text = copy.read_text()
    assert "| a < b | 4.00 s | peer: 2.00 s | no slower | 2.00 times: **missed** |" in text
    assert "earlier" not in text.lower()
    assert text.partition("## Method")[2] == page.PAGE.read_text().partition("## Method")[2] != ""
    _, ours, peer = ElementTree.parse(copy.with_suffix(".svg")).findall("{*}rect")
    assert float(ours.get("width")) == 2 * float(peer.get("width"))
