"""Every program in the manual and in examples/, through the real CLI."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.cli
ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its pulumi-gcp plugin cannot be had offline, so it runs under mocks instead.
EXAMPLES = sorted(
    {path.parent for path in ROOT.glob("examples/*/Pulumi.yaml")} - {ROOT / "examples/with_pulumi_gcp"}
)


def programs():
    for page in PAGES:
        for number, source in enumerate(
            re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8")), 1
        ):
            yield pytest.param(source, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("source", list(programs()))
def test_a_program_in_the_manual_comes_up(hypercompute_stack, source):
    assert hypercompute_stack(source).up("--parallel=64").changes["create"] >= 1


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_comes_up_shows_no_drift_and_goes(hypercompute_stack, hypercompute_emulator, example):
    stack = hypercompute_stack(example)
    stack.up()
    assert hypercompute_emulator.objects()
    assert stack.preview("--refresh").changes == {}
    stack.destroy()
    assert hypercompute_emulator.objects() == []
