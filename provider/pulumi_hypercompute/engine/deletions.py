"""Notes, on this machine, of the deletes that began and did not end.

Pulumi saves nothing from a delete that fails or is killed. Without a note, a program that keeps the resource
after all would plan no change while Google finishes the deletion.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.reconcile.state import StoredState
from ..core.schema.names import digest


class DeletionNote:
    """An empty file under Pulumi's home folder, named for one object."""

    def __init__(self, environ: Mapping[str, str], stored: StoredState[Any, Any]) -> None:
        name = digest(stored.id, stored.uid, stored.claim_id, length=32)
        self._file = Path(environ.get("PULUMI_HOME") or "~/.pulumi", "hypercompute", "deleting", name)

    def exists(self) -> bool:
        with contextlib.suppress(OSError, RuntimeError):
            return self._file.expanduser().exists()
        return False

    def set(self, deleting: bool) -> None:
        """A home folder that cannot be written must not stop a delete."""
        with contextlib.suppress(OSError, RuntimeError):
            file = self._file.expanduser()
            if deleting:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
            else:
                file.unlink(missing_ok=True)
