"""Installs the programs that the `peers` tests and the benchmarks run, and prints where they are.

eval "$(python tools/peers.py)"      all of them
python tools/peers.py --json tofu    one, as JSON
"""

import argparse
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from pulumi_hypercompute.sandbox import conda
from pulumi_hypercompute.sandbox.pulumi_cli import cache_folder

ROOT = Path(__file__).resolve().parent.parent

GCLOUD = ["google-cloud-sdk=588"]
TOFU = ["opentofu=1.11.5", "terraform-provider-google=7.33.0"]
NODE = ["nodejs=22"]
NODE_PACKAGES = ["@pulumi/pulumi@3.248.0", "typescript@5.9.3", "@types/node@22"]
FRAMEWORKS = ["tensorflow-cpu==2.22.0", "jax==0.10.2"]


def install_once(prefix: Path, recipe: list[str], build: Callable[[], None]) -> Path:
    """Builds `prefix` afresh, unless a build from the same recipe completed."""
    digest = hashlib.sha256(json.dumps([str(prefix), *recipe]).encode()).hexdigest()
    stamp = prefix / "complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not stamp.exists() or stamp.read_text() != digest:
            print(f"Installing {prefix}", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            build()
            stamp.write_text(digest)
    return prefix


def from_conda_forge(name: str, specs: list[str]) -> Path:
    prefix = cache_folder() / "peers" / name
    return install_once(prefix, specs, lambda: conda.install(prefix, specs))


def gcloud() -> Path:
    return from_conda_forge("gcloud", GCLOUD) / "bin" / "gcloud"


def tofu() -> Path:
    return from_conda_forge("tofu", TOFU)


def openssh() -> Path:
    # nss_wrapper gives sshd a throw-away account, so that nobody's real login is used.
    return from_conda_forge("openssh", ["openssh=10", "nss_wrapper=1.1"])


def node() -> Path:
    """A folder with Node.js in `bin`, and Pulumi's SDK in `node_modules`."""
    prefix = cache_folder() / "peers" / "node"

    def build() -> None:
        conda.install(prefix, NODE)
        npm = [f"{prefix}/bin/node", f"{prefix}/bin/npm", "install", f"--prefix={prefix}"]
        quiet = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run([*npm, *quiet, *NODE_PACKAGES], check=True, capture_output=True, text=True)

    return install_once(prefix, [*NODE, *NODE_PACKAGES], build)


def python() -> Path:
    # It runs this checkout's code, so it lives in this checkout.
    prefix = ROOT / ".cache" / "frameworks"
    interpreter = prefix / "bin" / "python"

    def build() -> None:
        for arguments in (
            ["venv", "--python", sys.executable, str(prefix)],
            ["pip", "install", "--python", str(interpreter), "--editable", ".", "pip", *FRAMEWORKS],
        ):
            command = [sys.executable, "-m", "uv", *arguments]
            subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)

    install_once(prefix, [*FRAMEWORKS, (ROOT / "pyproject.toml").read_text(encoding="utf-8")], build)
    return interpreter


PEERS = {"gcloud": gcloud, "tofu": tofu, "node": node, "python": python, "openssh": openssh}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="PEER", help=f"any of {', '.join(PEERS)}")
    parser.add_argument("--json", action="store_true", help="print JSON instead of shell exports")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(PEERS)):
        parser.error(f"unknown peer {unknown[0]!r}: choose from {', '.join(PEERS)}")
    variables = {}
    for name in options.names or PEERS:
        try:
            variables[f"HYPERCOMPUTE_PEER_{name.upper()}"] = str(PEERS[name]())
        except subprocess.CalledProcessError as error:
            sys.exit(f"error: could not install the peer {name}:\n{error.stderr}")
    exports = "\n".join(f"export {name}={shlex.quote(path)}" for name, path in variables.items())
    print(json.dumps(variables) if options.json else exports)


if __name__ == "__main__":
    main()
