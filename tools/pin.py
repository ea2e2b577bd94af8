"""Rewrites constraints.txt, the versions that run.py installs. `--upgrade` moves them all to the newest."""

import subprocess
import sys
from pathlib import Path

# A lock file would hold the address of whichever package index made it; this format holds none.
COMPILE = "pip compile pyproject.toml --group dev --universal --python-version 3.11 --no-annotate --no-header"

if __name__ == "__main__":
    command = [sys.executable, "-m", "uv", *COMPILE.split(), "--quiet", "--output-file", "constraints.txt"]
    sys.exit(subprocess.call([*command, *sys.argv[1:]], cwd=Path(__file__).resolve().parent.parent))
