"""The environment of a Pulumi CLI that has its own home and backend, and the emulator for a cloud."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from pulumi_hypercompute.host import discovery
from pulumi_hypercompute.sandbox import pulumi_cli
from pulumi_hypercompute.sandbox.fence import Fence

PROJECT = "demo"
"""The Google Cloud project of a program that names none."""

_CLOUD_SETTINGS = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_", "AWS_", "ARM_", "AZURE_")
# The CLI asks pip which plugins to fetch. That is half of a small run's work, it fails in an environment
# without pip, and behind the fence no plugin can be fetched anyway.
_PYTHON_WITHOUT_PLUGINS = """#!/bin/sh
if [ "$1 $2 $3" = "-m pip list" ]; then echo "[]"; exit; fi
exec {python} "$@"
"""


def backend_folder(folder: Path) -> Path:
    return folder / "backend"


def without_cloud_settings(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_CLOUD_SETTINGS)}


def private_environment(folder: Path, emulator: str | None, fence: Fence | None) -> dict[str, str]:
    """Returns the whole environment for a command, and makes what it names under `folder`.

    `emulator` is a `host:port`. Without a fence, other providers keep the user's credentials and network.
    """
    folder = folder.absolute()
    backend_folder(folder).mkdir(parents=True, exist_ok=True)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
    # Without bytecode, every run compiles Google's clients again.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    variables.pop("HYPERCOMPUTE_EMULATOR_HOST", None)
    programs = [Path(sys.executable).parent, pulumi_cli.find().path.parent]
    variables |= {
        "PATH": os.pathsep.join([*map(str, programs), variables.get("PATH", os.defpath)]),
        "PULUMI_HOME": str(folder / "home"),
        "PULUMI_BACKEND_URL": backend_folder(folder).as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "sandbox",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_PYTHON_CMD": sys.executable,
    }
    if os.name == "posix":  # Elsewhere the CLI finds the console script on PATH.
        discovery.install(variables)
    if emulator:
        variables["HYPERCOMPUTE_EMULATOR_HOST"] = emulator
    if fence is None:
        return variables
    return {
        **without_cloud_settings(variables),
        **fence.variables(),
        "CLOUDSDK_CONFIG": str(folder / "gcloud"),
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_PYTHON_CMD": _python_without_plugins(folder),
    }


def _python_without_plugins(folder: Path) -> str:
    if os.name != "posix":
        return sys.executable
    script, draft = folder / "python", folder / "python.new"
    draft.write_text(_PYTHON_WITHOUT_PLUGINS.format(python=shlex.quote(sys.executable)), encoding="utf-8")
    draft.chmod(0o755)
    draft.replace(script)  # Another command may be running it.
    # A folder can be mounted so that nothing in it may run.
    return str(script) if os.access(script, os.X_OK) else sys.executable
