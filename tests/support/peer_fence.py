"""Runs another vendor's program with nothing of the developer's: no login, no settings, no network."""

import os
import subprocess
from pathlib import Path

from pulumi_hypercompute.sandbox.fence import Fence

# The peers ask for it whatever they are told. The fence stands in for it, on loopback.
METADATA = "the metadata server"


def installed(peer):
    variable = f"HYPERCOMPUTE_PEER_{peer.upper()}"
    assert variable in os.environ, f"{variable} is not set: run `python3 run.py test --peers`"
    return Path(os.environ[variable])


class Peer:
    """A program with a home folder and a fence of its own."""

    def __init__(self, program, folder, variables):
        self.program, self.folder, self.fence = str(program), Path(folder), Fence()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            **variables,
            **self.fence.variables(),
        }

    def check_fence(self):
        """For callers that start the program themselves, with `environment` and in `folder`."""
        tried = set(self.fence.refused) - {METADATA}
        assert not tried, f"{Path(self.program).name} tried to reach {sorted(tried)}"

    def run(self, *arguments, check=True, timeout=300):
        return self.execute([self.program, *map(str, arguments)], check=check, timeout=timeout)

    def execute(self, command, *, check=True, timeout=300):
        try:
            result = subprocess.run(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        finally:
            self.check_fence()
        assert not (check and result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
        return result
