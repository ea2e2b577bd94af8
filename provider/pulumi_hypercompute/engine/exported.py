"""Reads the stack's state from inside a run, with `pulumi stack export`, which takes no lock."""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import RefusedError
from . import SECRET_KEY, SECRET_MARK

_TIME_LIMIT = 300


def deployment(stack: tuple[str, str, str], environ: Mapping[str, str]) -> dict[str, Any]:
    """The resources and the pending operations. Secrets are decrypted only if one of ours holds any."""
    found = _export(stack, environ)
    entries = [*found.get("resources", ()), *found.get("pending_operations", ())]
    ours = (text for text in map(json.dumps, entries) if "hypercompute:" in text and '"__hc"' in text)
    return (
        _export(stack, environ, "--show-secrets") if any('"ciphertext"' in text for text in ours) else found
    )


def _export(stack: tuple[str, str, str], environ: Mapping[str, str], *flags: str) -> dict[str, Any]:
    # An older backend of the user's own takes only the stack's short name.
    names = ["/".join(stack), *([stack[2]] if stack[0] in ("", "organization") else [])]
    command = [_cli(environ), "stack", "export", "--non-interactive", *flags]
    variables = {**environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    problems = []
    for name in names:
        try:
            done = subprocess.run(
                [*command, f"--stack={name}"],
                env=variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
            if not done.returncode:
                found: dict[str, Any] = json.loads(done.stdout).get("deployment") or {}
                return {key: value for key, value in found.items() if value}
            problems.append(done.stderr.decode(errors="replace").strip())
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            problems.append(str(error))
    raise RefusedError(
        f"The stack's limits cannot be checked, as `pulumi stack export` failed: {problems[0]}",
        "Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE."
        if "passphrase" in problems[0]
        else "That command must work without a prompt, with `pulumi` on PATH.",
    )


def _cli(environ: Mapping[str, str]) -> str:
    """The CLI on PATH, or else on Linux the one that started this process."""
    if found := shutil.which("pulumi", path=environ.get("PATH")):
        return found
    process = Path("/proc", str(os.getppid()))
    with contextlib.suppress(OSError):  # The first process has no parent.
        while (program := (process / "exe").readlink()).name != "pulumi":
            process = Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
        return str(program)
    return "pulumi"


def revealed(value: Any) -> Any:
    """Exported properties with each secret in clear. One that is still encrypted is left out."""
    if isinstance(value, list):
        return [revealed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get(SECRET_KEY) == SECRET_MARK:
        return revealed(json.loads(value["plaintext"]) if "plaintext" in value else value.get("value"))
    return {key: shown for key, item in value.items() if (shown := revealed(item)) is not None}
