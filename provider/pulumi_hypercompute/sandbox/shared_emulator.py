"""One emulator for all the commands that use a sandbox at the same time.

The first command serves it, and waits for the others to end. File locks record who uses it, because the
system releases them however a process ends.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pulumi_hypercompute.emulator import Emulator


class SharedEmulator:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(folder / "door")
        """Held while a command starts or stops using the emulator."""

    @property
    def is_running(self) -> bool:
        with self.lock:
            return _is_locked(self._folder / "host")

    @contextmanager
    def use(self, make: Callable[[], Emulator], announce: Callable[[str], None]) -> Iterator[str]:
        """Yields the address of the running emulator, or else of a new one from `make`."""
        address = self._folder / "address"
        with ExitStack() as cleanup:
            with self.lock:
                if self.is_running:
                    cleanup.enter_context(FileLock(self._folder / f"guest-{uuid.uuid4().hex}"))
                else:
                    # These unwind from the last, so the lock is held until the emulator has stopped.
                    cleanup.callback(self.lock.release)
                    cleanup.enter_context(FileLock(self._folder / "host"))
                    address.write_text(cleanup.enter_context(make()).address)
                    cleanup.callback(self._wait_for_clients, announce)
            yield address.read_text()

    def _wait_for_clients(self, announce: Callable[[str], None]) -> None:
        announced = False
        while True:
            self.lock.acquire()
            clients = list(self._folder.glob("guest-*"))
            if not any(map(_is_locked, clients)):
                break
            self.lock.release()
            if not announced:
                announce("Keeping the emulator up for another command that uses it.")
                announced = True
            time.sleep(0.2)
        for client in clients:
            client.unlink(missing_ok=True)


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
