"""The manual's commands, printed output and links. Commands that need a real cloud are not run."""

import re
import shlex
import subprocess
import sys
import textwrap

import pytest

from tests.manual.test_programs import PAGES, ROOT

COMMAND = [sys.executable, "-m", "pulumi_hypercompute.cli"]


def first_block(page, language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"))[1]


def hypercompute(line, folder):
    done = subprocess.run([*COMMAND, *shlex.split(line)[1:]], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.cli
@pytest.mark.cold
def test_the_readme_shows_the_real_preview(hypercompute_stack):
    program = first_block("README.md", "python")
    stack = hypercompute_stack(program)
    stack.up()
    stack.write(program.replace("size=4", "size=3"))
    printed = stack.preview("--suppress-outputs").text
    # The slice that became ready last is the one to go, and any of them may be that one.
    printed = re.sub(r"slot [0-3]:", "slot 3:", printed)
    assert printed.strip().endswith(first_block("README.md", "text").strip())


def test_the_readmes_picture_loads_nothing():
    picture = (ROOT / "docs/night.svg").read_text("utf-8")
    assert re.findall(r"\w+://[^\s\"')]+", picture) == ["http://www.w3.org/2000/svg"]


@pytest.mark.cli
@pytest.mark.real_time
def test_the_rehearsal_of_a_bad_night(tmp_path):
    (tmp_path / "__main__.py").write_text(first_block("docs/sandbox.md", "python"))
    printed = [hypercompute(line, tmp_path) for line in first_block("docs/sandbox.md", "sh").splitlines()]
    assert "PREEMPTED" in printed[3]
    assert "us-east1-d" in printed[4]
    assert "us-east5-b" not in printed[4].partition("READY")[0]


@pytest.mark.cli
def test_the_migration_guide_adopts_what_runs(hypercompute_stack, hypercompute_emulator):
    blocks = re.findall(r"(?ms)^ *```py\n(.*?)^ *```", (ROOT / "docs/migrating.md").read_text("utf-8"))
    ours = [textwrap.dedent(block) for block in blocks if "hc." in block]
    program = "\n".join(["import pulumi_hypercompute as hc", *ours])
    hypercompute_stack(program).up()
    running = {row.id for row in hypercompute_emulator.objects()}
    assert "Adopting" in hypercompute_stack(program).up().text
    assert {row.id for row in hypercompute_emulator.objects()} == running


def test_the_table_of_shapes(tmp_path):
    line, *shown = first_block("docs/tpu.md", "console").splitlines()
    assert [row.rstrip() for row in hypercompute(line[2:], tmp_path).splitlines()][: len(shown)] == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
