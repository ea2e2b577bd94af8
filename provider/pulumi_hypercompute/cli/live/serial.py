"""Reads a VM's serial output line by line, and finds the startup script's part of it."""

import re
from dataclasses import dataclass, field

from ...core.gcp.api_errors import Json
from ...core.gcp.connection import Cloud
from .model import Host

_LONGEST_LINE = 65_536
_HEAD = 4096
# The guest agent's runner has had several names and formats.
_RUNNER = re.compile(
    r"google_metadata_script_runner|GCEMetadataScripts|google-startup-scripts|startup-script"
)
_SHUTDOWN = re.compile(r"shutdown[- ]script")
_NEWS = re.compile(
    r"(?:\]|GCEMetadataScripts|startup-script): (?:INFO )?(?:"
    r"(?P<begun>Starting startup scripts)|(?P<ended>Finished running startup scripts)|"
    r"(?P<none>No startup scripts)|"
    r'(?:Script ")?startup-script(?:-url)?"? (?:failed with error: )?exit status (?P<status>[0-9]{1,3}))'
)


def is_startup(line: str) -> bool:
    return bool(_RUNNER.search(line)) and not _SHUTDOWN.search(line)


@dataclass
class StartupScript:
    """How the latest run of a host's startup script stands, as words that follow "The startup script"."""

    result: str = "has left no trace"

    def read(self, line: str) -> None:
        if not (news := _NEWS.search(line)):
            return
        if news["begun"]:
            self.result = "has not finished"
        elif news["none"]:
            self.result = "is not set"
        elif news["status"] and int(news["status"]):
            self.result = f"failed with status {news['status']}"
        elif news["ended"] and not self.result.startswith(("failed", "is not set")):
            self.result = "has finished"


@dataclass
class SerialPort:
    """Each read returns the lines that are new since the one before."""

    host: Host
    port: int = 1
    notes: list[str] = field(default_factory=list)
    """What the latest read has to say beside its lines."""
    _position: int = 0
    _head: str = ""
    _unended: str = ""
    _in_doubt: bool = False

    def read(self, cloud: Cloud, *, to_the_end: bool = False) -> list[str]:
        """Without `to_the_end`, a line that has no end yet is kept for the next read."""
        self.notes = []
        # It stays set if the read fails, as it does while the VM is down.
        in_doubt, self._in_doubt = self._in_doubt, True
        answer = self._from(cloud, self._position)
        if self._position and (in_doubt or int(answer.get("next", 0)) < self._position):
            whole = self._from(cloud, 0)
            begins_alike = int(whole.get("start", 0)) or whole.get("contents", "").startswith(self._head)
            if int(whole.get("next", 0)) < self._position or not begins_alike:
                self.notes.append("Its output has started afresh.")
                answer, self._position, self._unended = whole, 0, ""
        self._in_doubt = False
        if (lost := int(answer.get("start", 0)) - self._position) > 0:
            self.notes.append(f"{lost:,} bytes are missing, as Google keeps only the last 1 MB.")
            self._unended = ""
        contents = answer.get("contents", "")
        self._head = self._head if self._position else contents[:_HEAD]
        self._position = int(answer.get("next", 0))
        *lines, self._unended = (self._unended + contents).split("\n")
        if self._unended and (to_the_end or len(self._unended) > _LONGEST_LINE):
            lines, self._unended = [*lines, self._unended], ""
        # A progress bar redraws its line after a carriage return.
        return [part for line in lines for part in re.split("\r+", line.strip("\r"))]

    def _from(self, cloud: Cloud, start: int) -> Json:
        return cloud.json(
            "compute", "GET", f"compute/v1/{self.host.id}/serialPort", port=self.port, start=start
        )
