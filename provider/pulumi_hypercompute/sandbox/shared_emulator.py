"""One emulator for all the commands that use a sandbox at the same time.

The first command serves it, and stays until the others have left. Locks say who is there, because the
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
        self.door = FileLock(folder / "door")
        """Held by whoever is arriving or leaving."""

    @property
    def is_running(self) -> bool:
        with self.door:
            return _is_held(self._folder / "host")

    @contextmanager
    def use(self, make: Callable[[], Emulator], say: Callable[[str], None]) -> Iterator[str]:
        """Yields the address of the running emulator, or else of a new one from `make`."""
        address = self._folder / "address"
        with ExitStack() as stay:
            with self.door:
                if self.is_running:
                    stay.enter_context(FileLock(self._folder / f"guest-{uuid.uuid4().hex}"))
                else:
                    # These unwind from the last, so the door stays shut until the emulator has stopped.
                    stay.callback(self.door.release)
                    stay.enter_context(FileLock(self._folder / "host"))
                    address.write_text(stay.enter_context(make()).address)
                    stay.callback(self._shut_door_after_guests, say)
            yield address.read_text()

    def _shut_door_after_guests(self, say: Callable[[str], None]) -> None:
        said = False
        while True:
            self.door.acquire()
            guests = list(self._folder.glob("guest-*"))
            if not any(map(_is_held, guests)):
                break
            self.door.release()
            if not said:
                say("Keeping the emulator up for another command that uses it.")
                said = True
            time.sleep(0.2)
        for guest in guests:
            guest.unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
