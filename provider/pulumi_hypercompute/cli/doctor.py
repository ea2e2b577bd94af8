"""`hypercompute doctor`."""

import json
import os
import subprocess
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
import yaml

from pulumi_hypercompute.core.gcp.call import Call, SystemClock
from pulumi_hypercompute.core.gcp.settings import (
    CONNECTION,
    STOCK_HOST_VARIABLE,
    Settings,
    is_credential,
    is_on,
)
from pulumi_hypercompute.errors import HypercomputeError, TimedOutError
from pulumi_hypercompute.sandbox import pulumi_cli

_RETRY_SECONDS = 5
_PASSES_SECRET_CONFIG = (3, 139, 0)
# One harmless read of each API, and what needs that API.
_READS = {
    "tpu": ("v2/projects/{}/locations/-/nodes", "TPU nodes and queued resources"),
    "compute": ("compute/v1/projects/{}/global/instanceTemplates", "slices and groups"),
    "hypercomputecluster": ("v1/projects/{}/locations", "clusters"),
}
_INSPECT_PYTHON = """
from importlib.util import find_spec
print(*[name for name in ("pulumi", "pulumi_hypercompute") if not find_spec(name)])
"""


@dataclass(frozen=True)
class _Finding:
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    seen: str
    fix: str = ""


def doctor(
    stack: Annotated[str | None, typer.Option(help="The stack to read, if not the selected one.")] = None,
) -> None:
    """Check the Pulumi CLI, the SDK, the project and the credentials. It changes nothing."""
    failed = False
    for finding in _examine(stack):
        colour = {"ok": "green", "warn": "yellow", "FAIL": "red"}[finding.level]
        text = "\n".join(filter(None, [finding.seen, finding.fix])).replace("\n", "\n" + " " * 22)
        typer.echo(f"{typer.style(f'{finding.level:4}', fg=colour)}  {finding.subject:14}  {text}")
        failed |= finding.level == "FAIL"
    raise typer.Exit(int(failed))


def _examine(stack: str | None) -> Iterator[_Finding]:
    cli = pulumi_cli.on_path()
    project = pulumi_cli.find_project(Path.cwd())
    yield _check_cli(cli)
    yield _check_python(project)
    yield _check_patches()
    config: dict[str, str] = {}
    if cli and project:
        config = yield from _read_config(cli, stack)
    else:
        reason = "There is no CLI to read it with." if project else "This folder is in no Pulumi project."
        yield _Finding("warn", "Stack config", reason, "Only the environment is checked below.")
    settings = Settings(config, os.environ)
    if cloud_project := settings.get("project"):
        yield _Finding("ok", "Project", cloud_project)
    else:
        fix = "Run `pulumi config set gcp:project ID`, or set GOOGLE_PROJECT."
        yield _Finding("FAIL", "Project", "No Google Cloud project is set.", fix)
    try:
        yield from _check_access(settings)
    except HypercomputeError as error:
        yield _Finding("FAIL", "Credentials", error.message, error.hint)


def _check_cli(cli: pulumi_cli.PulumiCli | None) -> _Finding:
    if cli and cli.version >= pulumi_cli.OLDEST:
        return _Finding("ok", "Pulumi CLI", f"{cli.version_text} at {cli.path}")
    seen = f"{cli.version_text} at {cli.path} is too old." if cli else "No working `pulumi` is on PATH."
    return _Finding("FAIL", "Pulumi CLI", seen, pulumi_cli.HOW_TO_INSTALL)


def _check_python(project: Path | None) -> _Finding:
    """Looks at the Python that the CLI would start, which need not be this one."""
    python = os.environ.get("PULUMI_PYTHON_CMD") or "python3"
    try:
        runtime = yaml.safe_load(project.read_bytes())["runtime"] if project else None
        options: dict[str, Any] = (runtime.get("options") or {}) if isinstance(runtime, dict) else {}
        toolchain, virtualenv = options.get("toolchain", "pip"), options.get("virtualenv")
    except (yaml.YAMLError, OSError, LookupError, TypeError, AttributeError):
        return _Finding(
            "FAIL", "Python", f"{project} is not a valid project file.", "`pulumi about` says why."
        )
    if project and (virtualenv or toolchain == "uv"):
        scripts = "Scripts" if os.name == "nt" else "bin"
        python = str(project.parent / str(virtualenv or ".venv") / scripts / "python")
    elif toolchain != "pip":
        python = sys.executable  # Only that toolchain knows where its environment is.
    try:
        answer = subprocess.run([python, "-c", _INSPECT_PYTHON], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return _Finding("FAIL", "Python", f"Pulumi would run {python}, which fails.", "Run `pulumi install`.")
    missing = answer.stdout.split()
    # The CLI asks pip which plugins the program needs.
    if toolchain == "pip" and subprocess.run([python, "-m", "pip", "list"], capture_output=True).returncode:
        missing.append("pip")
    if missing:
        seen = f"Pulumi would run {python}, which lacks {' and '.join(missing)}."
        fix = "Install that there, or name the right environment as `virtualenv` in Pulumi.yaml."
        return _Finding("FAIL", "Python", seen, fix)
    return _Finding("ok", "Python", f"Pulumi runs {python}, which has this library")


def _check_patches() -> _Finding:
    from pulumi_hypercompute.host import sdk_patches
    from pulumi_hypercompute.resources import _sdk

    versions = f"SDK {version('pulumi')} with grpcio {version('grpcio')}"
    if is_on(os.environ, STOCK_HOST_VARIABLE):
        fix = "Unset it for wide fleets, progress on each row, a prompt Ctrl-C and faster previews."
        return _Finding("warn", "SDK patches", f"{STOCK_HOST_VARIABLE} turns them off.", fix)
    if problems := [*sdk_patches.self_test(), *_sdk.self_test()]:
        fix = f"This is {versions}. Upgrade pulumi-hypercompute, or use SDK {_sdk.TESTED_SDKS[-1]}."
        return _Finding("warn", "SDK patches", "\n".join(problems), fix)
    return _Finding("ok", "SDK patches", f"all work on {versions}")


def _read_config(cli: pulumi_cli.PulumiCli, stack: str | None) -> Generator[_Finding, None, dict[str, str]]:
    def read(*flags: str) -> dict[str, Any]:
        command = [str(cli.path), "config", "--json", "--non-interactive", *flags]
        command += [f"--stack={stack}"] if stack else []
        environment = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        found = json.loads(done.stdout)
        return {key.removeprefix("gcp:"): found[key] for key in found if key.startswith("gcp:")}

    try:
        entries = read()
        # Decrypting can need a passphrase or a key service, so ask only when it matters.
        if any(entry["secret"] for entry in entries.values()):
            entries = read("--show-secrets")
    except subprocess.CalledProcessError as error:
        seen = error.stderr.strip().removeprefix("error: ")
        yield _Finding("FAIL", "Stack config", seen, "Only the environment is checked below.")
        return {}
    config = {key: entry.get("value", "") for key, entry in entries.items()}
    secret_config_keys = [
        key
        for key in CONNECTION
        if key in config and (entries[key]["secret"] or is_credential(key, config[key]))
    ]
    if secret_config_keys and cli.version < _PASSES_SECRET_CONFIG:
        seen = f"This CLI does not pass gcp:{secret_config_keys[0]} on to the provider."
        instead = "".join(CONNECTION[secret_config_keys[0]][:1]) or "plain configuration"
        yield _Finding("FAIL", "Stack config", seen, f"Use CLI 3.139 or later, or move it to {instead}.")
    else:
        yield _Finding("ok", "Stack config", ", ".join(f"gcp:{key}" for key in config) or "no gcp: keys")
    return config


def _check_access(settings: Settings) -> Iterator[_Finding]:
    from pulumi_hypercompute.core.gcp import credentials
    from pulumi_hypercompute.core.gcp.api_errors import ApiError, Cause
    from pulumi_hypercompute.core.gcp.connection import Cloud, Connection

    connection = Connection(settings)
    if settings.emulator:
        identity = f"none, as calls go to the emulator at {settings.emulator}"
    else:
        connection.credentials  # noqa: B018 - Raises if there are none.
        identity = credentials.source_of(settings)[0]
        if account := settings.get("impersonateServiceAccount"):
            identity += f", acting as {account}"
    if not (project := settings.get("project")):
        yield _Finding("warn", "Credentials", f"{identity}; not tried, as no project is set")
        return

    def attempt(api: str) -> HypercomputeError | None:
        try:
            Cloud(connection, Call(SystemClock(), _RETRY_SECONDS)).json(
                api, "GET", _READS[api][0].format(project)
            )
        except TimedOutError as error:
            fix = (
                "Start it, or unset HYPERCOMPUTE_EMULATOR_HOST."
                if settings.emulator
                else "Check the network."
            )
            return HypercomputeError(error.message, fix)
        except HypercomputeError as error:
            return error
        return None

    with ThreadPoolExecutor() as pool:
        errors = dict(zip(_READS, pool.map(attempt, _READS), strict=True))
    for error in errors.values():
        if isinstance(error, ApiError) and error.cause is Cause.CREDENTIALS:
            yield _Finding(
                "FAIL", "Credentials", f"{identity}: {error.api_message}", "Renew or replace them."
            )
            return
    yield _Finding("ok", "Credentials", identity)
    for api, error in errors.items():
        if error is None:
            yield _Finding("ok", "API", f"{api} answers")
        else:
            # Few programs use all three.
            level: Literal["FAIL", "warn"] = "FAIL" if all(errors.values()) else "warn"
            yield _Finding(level, "API", f"{api}, for {_READS[api][1]}: {error.message}", error.hint)
