"""The state file, which is locked to one emulator and written atomically."""

import dataclasses
import functools
import hashlib
import json
import operator
import os
from pathlib import Path

from filelock import FileLock, Timeout

from .clock import OffsetClock
from .errors import EmulatorError, Json
from .store import Event, Record, Store

FORMAT = "hypercompute-emulator-state"
VERSION = 1
# The stored names of Record's fields, in their order. A field can be renamed; these cannot.
_RECORD_KEYS = ("kind", "name", "id", "created", "body", "notes", "holds", "epoch", "operation")
_values = operator.attrgetter(*(field.name for field in dataclasses.fields(Record)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class StateFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._lock = FileLock(f"{self.path}.lock", thread_local=False)

    def open(self, store: Store) -> None:
        """Takes the lock, and loads the saved objects into an empty store."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
            if self.path.exists() and not store.records:
                _restore(store, self._read())
        except Timeout:
            problem = f"Another emulator is using {self.path}."
            raise EmulatorError(f"{problem} Stop it, or give another file.") from None
        except OSError as error:
            self.close()
            raise EmulatorError(f"Cannot use {self.path} as the state file: {error.strerror}.") from None
        except EmulatorError:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release(force=True)

    def _read(self) -> Json:
        try:
            saved = json.loads(self.path.read_bytes())
            if saved["format"] == FORMAT and saved["version"] > VERSION:
                raise EmulatorError(
                    f"{self.path} has format version {saved['version']}, and this release reads up to "
                    f"{VERSION}. It was left as it is. Upgrade pulumi-hypercompute, or give another file."
                )
            if saved["format"] == FORMAT and saved["sha256"] == _digest(json.dumps(saved["world"])):
                return dict(saved["world"])
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise EmulatorError(
            f"{self.path} is damaged, or is not an emulator's state file. It was left as it is. "
            "Move it away to start with an empty cloud."
        )

    def save(self, store: Store) -> None:
        saved = {
            "requests": store.requests,
            "waiting": store.waiting,
            "zone_changes": store.zone_changes,
            "planted_fields": store.unknown_fields,
            "offset": store.clock.offset if isinstance(store.clock, OffsetClock) else 0,
            "counters": store.counters,
            "records": [dict(zip(_RECORD_KEYS, _values(each), strict=True)) for each in store.by_id.values()],
            "events": [event for event in store.events if event.record_id in store.by_id],
        }
        text, draft = json.dumps(saved), Path(f"{self.path}.new")
        try:
            # Startup scripts can hold secrets, so the file is private.
            with open(draft, "w", encoding="ascii", opener=functools.partial(os.open, mode=0o600)) as file:
                file.write(f'{{"format": "{FORMAT}", "version": {VERSION}, "sha256": "{_digest(text)}", ')
                file.write(f'"world": {text}}}\n')
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            raise EmulatorError(f"Cannot save the state file {self.path}: {error.strerror}.") from None


def _restore(store: Store, saved: Json) -> None:
    store.requests, store.waiting = saved["requests"], saved["waiting"]
    store.zone_changes, store.unknown_fields = saved["zone_changes"], saved["planted_fields"]
    for record in saved["records"]:
        store.index(Record(*(record[key] for key in _RECORD_KEYS)))
    store.counters.update(saved["counters"])
    store.events = sorted(Event(*event) for event in saved["events"])
    if isinstance(store.clock, OffsetClock):
        store.clock.advance(saved["offset"] - store.clock.offset)
    # The scenario may have more capacity than the one that the state was saved under.
    store.retry_waiting()
