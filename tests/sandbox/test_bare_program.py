"""A `__main__.py` with no `Pulumi.yaml` beside it."""

from contextlib import nullcontext

import pytest

from pulumi_hypercompute import cli
from pulumi_hypercompute.cli import sandbox


@pytest.mark.parametrize(
    ("command", "gets_project"),
    [("pulumi up", True), ("hypercompute plan", True), ("/bin/bash", True), ("python __main__.py", False)],
)
def test_it_gets_a_project_unless_it_is_run_as_a_script(tmp_path, monkeypatch, command, gets_project):
    (tmp_path / "__main__.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sandbox.Sandbox, "open", lambda *_, **__: nullcontext({}))
    monkeypatch.setattr(sandbox, "run", lambda *_: 0)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["sandbox", "--", *command.split()])
    assert (tmp_path / "Pulumi.yaml").exists() == gets_project
