"""Installs conda-forge packages without conda, using a temporary copy of py-rattler.

py-rattler is large and is needed once, so it is no dependency: it goes into a temporary folder, and this
file then runs as a script with that folder on its path. It must import nothing else of ours.
"""

import asyncio
import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

_RATTLER = "py-rattler>=0.20,<0.31"


def install(prefix: Path, specs: Sequence[str], *, dependencies: bool = True) -> None:
    """Makes `prefix` an environment that holds `specs`. Raises `subprocess.CalledProcessError`."""
    with tempfile.TemporaryDirectory(prefix="hypercompute-") as scratch:
        library = Path(scratch, "library")
        _run([*_pip_install(), "--quiet", "--target", str(library), _RATTLER])
        scope = "all" if dependencies else "named"
        script = [sys.executable, "-P", __file__, str(prefix), str(Path(scratch, "downloads")), scope]
        _run([*script, *specs], PYTHONPATH=str(library))


def _pip_install() -> list[str]:
    # An environment that uv made has no pip.
    if importlib.util.find_spec("pip") is None and (uv := shutil.which("uv")):
        return [uv, "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install", "--no-compile"]


def _run(command: list[str], **variables: str) -> None:
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, text=True)


async def _solve_and_link(prefix: str, downloads: str, scope: str, *specs: str) -> None:
    rattler = importlib.import_module("rattler")
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if scope == "named":
        named = {rattler.MatchSpec(spec).name.normalized for spec in specs}
        records = [record for record in records if record.name.normalized in named]
    await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)


if __name__ == "__main__":
    asyncio.run(_solve_and_link(*sys.argv[1:]))
    # py-rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
