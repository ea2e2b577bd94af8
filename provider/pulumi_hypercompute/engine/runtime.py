"""What the providers of all kinds share within one host process."""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.gcp.call import Clock, SystemClock
from ..core.gcp.settings import CONNECTION, DEFAULTS, EMULATOR_VARIABLE, Settings
from ..core.reconcile.state import Claims
from ..errors import RefusedError
from .default_owner import default_owner
from .state import ResourceMeta

if TYPE_CHECKING:
    from ..core.gcp.connection import Connection

_LONG_WAIT = 2


class Runtime:
    def __init__(self, environ: Mapping[str, str], clock: Clock | None = None) -> None:
        self.environ = environ
        self.interrupted = threading.Event()
        self.clock = clock or SystemClock(self.interrupted)
        self.claims = Claims()
        self.checked: dict[str, str] = {}
        """The owner of each resource that this run has checked, and its URN path."""
        self.warned: set[tuple[str, str]] = set()
        self.run: dict[str, float] = {}
        """`Registration.run`, once a program has sent it."""
        self.running: set[int] = set()
        """The creates, updates and deletes that are being served."""
        self._config: dict[str, str] = {}
        self._lock = threading.Lock()
        self._connections: dict[str, Connection] = {}
        self._hinted = False

    def configure(self, setting: Callable[[str], Any]) -> None:
        """Takes the settings that Pulumi gave the provider, by pulumi-gcp's names."""
        for key in DEFAULTS | CONNECTION:
            if (value := setting(key)) is not None:
                self._config[key] = value if isinstance(value, str) else json.dumps(value)

    @functools.cached_property
    def default_owner(self) -> str:
        return default_owner(self.environ, Path.cwd())

    @property
    def emulated(self) -> bool:
        return self.settings({}).emulator is not None

    def settings(self, config: Mapping[str, str]) -> Settings:
        return Settings({**config, **self._config}, self.environ)

    def require_same_cloud(self, meta: ResourceMeta) -> None:
        if meta.emulated and not self.emulated:
            raise RefusedError(
                "The resource was made on the emulator, and this run would talk to Google. No call was made.",
                f"Set {EMULATOR_VARIABLE}, or use another stack for the real cloud.",
            )
        if self.emulated and not meta.emulated:
            raise RefusedError(
                "The resource was made in Google Cloud, and this run uses the emulator. No call was made.",
                f"Unset {EMULATOR_VARIABLE}, or rehearse with `hypercompute sandbox`.",
            )

    def require_identity(self, meta: ResourceMeta) -> None:
        """Refuses to fall back to another identity when the configured credentials have not arrived."""
        missing = [key for key in meta.secret_config_keys if key not in self._config]
        if missing and not self.emulated:
            variables = " or ".join(CONNECTION[missing[0]][:1]) or "plain configuration"
            raise RefusedError(
                f"gcp:{missing[0]} is configured for this resource, but has not reached the provider. "
                "No other identity was tried.",
                f"Use Pulumi CLI 3.139 or later, which passes it on; or move the value to {variables}.",
            )

    def connection(self, meta: ResourceMeta) -> Connection:
        from ..core.gcp.connection import Connection

        self.require_identity(meta)
        with self._lock:
            key = json.dumps(meta.connection, sort_keys=True)
            return self._connections.setdefault(key, Connection(self.settings(meta.connection)))

    def parallel_hint(self, waited: float) -> str | None:
        """Advice, given once, when every one of Pulumi's slots is taken by a wait."""
        given = self.environ.get("PULUMI_PARALLEL", "")
        limit = int(self.run.get("parallel") or (given if given.isdecimal() else 4 * (os.cpu_count() or 1)))
        with self._lock:
            more_to_come = self.run.get("declared", limit + 1) > limit
            if self._hinted or waited < _LONG_WAIT or len(self.running) != limit or not more_to_come:
                return None
            self._hinted = True
        return (
            f"{limit} resources are waiting at once, which is probably all that --parallel allows. "
            f"Try `--parallel {max(64, 4 * limit)}`."
        )
