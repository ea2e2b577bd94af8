"""The package as users get it: installed from a wheel or a git URL, far from this checkout."""

import json
import os
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from pulumi_hypercompute.sandbox import pulumi_cli
from tests.support.installs import ROOT, UV, install, run

pytestmark = [pytest.mark.release, pytest.mark.cli]

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
NODE = 'hc.TpuNode("train", zone="us-east5-b", accelerator_type="v6e-8")'


def path_without_this_checkout():
    folders = [str(pulumi_cli.find().path.parent), *os.environ["PATH"].split(os.pathsep)]
    return os.pathsep.join(each for each in folders if Path(each) != Path(sys.executable).parent)


@pytest.fixture(autouse=True)
def no_notice_of_old_versions(monkeypatch):
    """Old releases of Google's libraries print one, depending on today's date."""
    monkeypatch.setenv("PYTHONWARNINGS", "ignore::FutureWarning")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder)  # By way of a source archive, which checks that one too.
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(
        tmp_path_factory.mktemp("wheel") / "my env", "--constraint", "constraints.txt", wheel, "pip"
    )


@pytest.fixture(scope="module")
def from_git_at_the_lower_bounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    repository = folder / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    run("git", "init", cwd=repository)
    run("git", "add", ".", cwd=repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *author, "commit", "--no-verify", "--message", "Copy the working tree", cwd=repository)
    oldest = [f"{name}=={version}" for name, version in lower_bounds().items()]
    return install(folder / "env", f"git+{repository.as_uri()}", *oldest)


def lower_bounds():
    requirements = map(Requirement, PROJECT["project"]["dependencies"])
    return {
        each.name: next(Version(s.version) for s in each.specifier if s.operator == ">=")
        for each in requirements
    }


def test_the_wheel_holds_every_source_file_once(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    source = ROOT / "provider"
    files = [file for file in source.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    assert {file.relative_to(source).as_posix() for file in files} <= set(names)
    assert "pulumi_hypercompute/py.typed" in names
    assert len(names) == len(set(names))


@pytest.mark.parametrize("installed", ["from_wheel", "from_git_at_the_lower_bounds"])
def test_the_demo_runs_from_an_empty_folder_and_leaves_nothing(installed, request, tmp_path):
    venv = request.getfixturevalue(installed)
    env = os.environ | {"PATH": path_without_this_checkout(), "PULUMI_HOME": str(tmp_path / "home")}

    text = run(venv / "bin" / "hypercompute", "demo", cwd=tmp_path, env=env)

    assert f"The program is {venv}" in text
    for seen in ("READY", "node_workers", "1 to update", "1 to replace", "1 replaced", "deleted"):
        assert seen in text
    for seen in ("slot 2, spot in us-east1-d, is dead", "slot 2, spot in us-east1-d, is ready", "train-2-"):
        assert seen in text
    assert "does not allow" not in text  # The warning of a host upgrade that fell back.
    assert list(tmp_path.iterdir()) == []


def test_the_host_works_on_the_oldest_declared_sdk(wheel, tmp_path):
    tools = [
        tool
        for tool in PROJECT["dependency-groups"]["dev"]
        if not tool.startswith(("mypy", "ruff", "pulumi"))
    ]
    oldest = [f"{name}=={version}" for name, version in lower_bounds().items()]
    python = install(tmp_path / "env", wheel, *oldest, *tools) / "bin" / "python"

    installed = run(python, "-c", "from importlib.metadata import version; print(version('pulumi'))")
    assert Version(installed) == lower_bounds()["pulumi"]
    # With no test selected, pytest fails.
    options = ["-m", "host", "-n", "2", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    run(python, "-m", "pytest", *options)


def test_an_unactivated_environment_works_and_asks_for_no_plugin(
    from_wheel, hypercompute_stack, hypercompute_emulator
):
    # With downloads allowed, a request for a plugin would reach the fence, and fail this test.
    env = {
        "PATH": path_without_this_checkout(),
        "PULUMI_PYTHON_CMD": None,
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": None,
    }
    program = f"import pulumi, pulumi_hypercompute as hc\n{NODE}\npulumi.export('from', hc.__file__)"
    stack = hypercompute_stack(program, env=env)
    runtime = {"name": "python", "options": {"virtualenv": str(from_wheel)}}
    (stack.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": stack.project, "runtime": runtime}))

    assert "warning" not in stack.up().text
    assert Path(stack.outputs()["from"]).is_relative_to(from_wheel)
    assert [node.state for node in hypercompute_emulator.objects()] == ["READY"]
    stack.destroy()
    assert hypercompute_emulator.objects() == []


def test_an_inline_automation_program(from_wheel, hypercompute_stack, hypercompute_emulator, tmp_path):
    script = f"""
import json, sys
import pulumi, pulumi_hypercompute as hc
from pulumi import automation

def program():
    pulumi.export("state", {NODE}.state)

options = automation.LocalWorkspaceOptions(env_vars={{"PULUMI_PYTHON_CMD": sys.executable}})
stack = automation.create_or_select_stack("inline", "inline", program, opts=options)
stack.set_config("gcp:project", automation.ConfigValue("demo"))
state = stack.up().outputs["state"].value
changes = stack.preview().change_summary
stack.workspace.program = None  # Before CLI 3.181, a destroy cannot run an inline program.
print(json.dumps([state, changes, stack.destroy().summary.resource_changes]))
"""
    env = {"PATH": path_without_this_checkout(), "PULUMI_PYTHON_CMD": None}
    fenced = hypercompute_stack(env=env).env
    del fenced["PULUMI_STACK"]

    text = run(from_wheel / "bin" / "python", "-c", script, cwd=tmp_path, env=fenced)

    assert json.loads(text) == ["READY", {"same": 2}, {"delete": 2}]
    assert any(call.method == "DELETE" for call in hypercompute_emulator.requests)
    assert hypercompute_emulator.objects() == []
