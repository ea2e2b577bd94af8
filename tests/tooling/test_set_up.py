"""Finding the Pulumi CLI, the pinned versions, and the guard that every test runs under."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pulumi_hypercompute.errors import HypercomputeError
from pulumi_hypercompute.sandbox import pulumi_cli

ROOT = Path(__file__).resolve().parents[2]


def fake_cli(folder, version):
    folder.mkdir(parents=True)
    (folder / "pulumi").write_text(f"#!/bin/sh\necho {version}\n")
    (folder / "pulumi").chmod(0o755)
    return folder / "pulumi"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERCOMPUTE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    cli = fake_cli(tmp_path / "cache" / "pulumi-3.125.0" / "bin", "3.125.0")
    (cli.parent.parent / "complete").touch()
    return cli


@pytest.mark.parametrize(
    ("version", "is_used"),
    [("v3.125.0", True), ("v3.1000.0-alpha.1", True), ("v3.99.0", False), ("oops", False)],
)
def test_a_cli_on_path_is_preferred_if_it_is_new_enough(cached, tmp_path, version, is_used):
    users = fake_cli(tmp_path / "bin", version)
    assert pulumi_cli.find().path == (users if is_used else cached)


def test_a_half_fetched_cli_is_fetched_again_and_a_failure_says_what_to_install(cached, monkeypatch):
    def download(prefix):
        raise subprocess.CalledProcessError(1, "fetch", stderr=b"Traceback:\n  ...\nOSError: no route\n")

    (cached.parent.parent / "complete").unlink()
    monkeypatch.setattr(pulumi_cli, "_download", download)
    with pytest.raises(HypercomputeError, match=r"CLI: OSError: no route\nInstall Pulumi 3\.125 or later"):
        pulumi_cli.find()


def test_every_dependency_is_pinned_within_its_bounds_and_no_index_is_named():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(re.fullmatch(r"([\w.-]+)==([\w.]+)(?: ; .*)?", line).groups() for line in lines)
    for wanted in map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_host_imports_no_google_client():
    # import-linter sees `google` as one package, and the host needs protobuf.
    source = "".join(file.read_text() for file in (ROOT / "provider/pulumi_hypercompute/host").rglob("*.py"))
    imported = re.findall(r"^\s*(?:from|import) google(?:\.| import )(\w+)", source, re.MULTILINE)
    assert imported
    assert set(imported) <= {"protobuf", "rpc"}


def test_the_guard_fails_a_test_that_tries_to_leave_loopback_even_if_it_hides_the_error(tmp_path):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    # These raise the events that real sockets raise, and send nothing.
    (tmp_path / "test_it.py").write_text("""
import contextlib, os, sys, pytest

@pytest.mark.parametrize("host", ["127.0.3.4", "::1", "localhost", "192.0.2.1", "cloud.invalid"])
def test_reach(host):
    assert "GOOGLE_CREDENTIALS" not in os.environ and "PULUMI_ACCESS_TOKEN" not in os.environ
    with contextlib.suppress(OSError):
        sys.audit("socket.connect", None, (host, 443))
    with contextlib.suppress(OSError):
        sys.audit("socket.getaddrinfo", host, 443, 0, 0, 0)

@pytest.mark.peers
def test_peer():
    raise AssertionError

@pytest.mark.release
def test_release():
    raise AssertionError
""")
    env = os.environ | {"GOOGLE_CREDENTIALS": "real", "PULUMI_ACCESS_TOKEN": "real"}
    text = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True, text=True
    ).stdout

    assert re.findall(r"^ERROR .*test_reach\[(.*?)\]", text, re.MULTILINE) == ["192.0.2.1", "cloud.invalid"]
    assert "5 passed, 2 deselected" in text


@pytest.mark.cli
def test_the_example_of_the_fixtures_passes_on_its_own(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "testing", tmp_path / "example")
    command = [sys.executable, "-m", "pytest", "--basetemp", tmp_path / "runs"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "warning" not in done.stdout
