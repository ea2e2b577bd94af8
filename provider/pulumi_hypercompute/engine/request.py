"""One request from Pulumi: its properties, secrets, messages, time limit and error."""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ..core.gcp.call import READ_LIMIT, Call
from ..core.gcp.settings import is_on
from ..core.reconcile.state import PartialError, StoredState
from ..errors import HypercomputeError, RefusedError
from ..registry import lifecycle_of, spec_of
from . import RECORD_KEY
from .redaction import copies, redact, seal, secret_values
from .runtime import Runtime
from .state import Props, Registration, ResourceMeta, migrate, write_outputs

if TYPE_CHECKING:
    from ..core.reconcile.actions import ActionDriver
    from ..core.reconcile.driver import Driver

DEBUG_VARIABLE = "HYPERCOMPUTE_DEBUG"
Verb = Literal["plan", "create", "update", "read", "delete"]
Level = Literal["status", "info", "warning"]


class HostRequest(Protocol):
    """What a host knows of the request that it is serving."""

    urn: str
    timeout: float
    """Seconds from `custom_timeouts`, or 0."""
    saves_partial_state: bool

    def abandoned(self) -> bool:
        """Whether Pulumi has gone, as after a kill."""

    def log(self, level: Level, subject: str, message: str) -> None:
        """Shows a message on the resource's row, or else with `subject` before it."""


class RequestError(HypercomputeError):
    """A failed request's redacted message, and the id and outputs of whatever the host must save."""

    partial: tuple[str, Props] | None = None


@dataclass
class RequestContext:
    kind: str
    runtime: Runtime
    host: HostRequest
    verb: Verb
    id: str
    olds: Props
    """What is stored: the inputs for a check, and otherwise the outputs."""
    news: Props
    """The program's arguments if there is a registration, and otherwise checked inputs."""
    registration: Registration | None = None

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Migrates and vets the stored state, and turns any exception into a RequestError."""
        self.noun = self.kind
        try:
            self.spec = spec_of(self.kind)
            self.noun = self.spec.noun
            self.olds, self.news = migrate(self.kind, self.olds), migrate(self.kind, self.news)
            self.meta = ResourceMeta.of(self.news or self.olds)
            for props in (self.olds, self.news):
                if RECORD_KEY in props:
                    self.runtime.require_same_cloud(ResourceMeta.of(props))
            if self.verb not in ("plan", "read"):
                self.runtime.running.add(id(self))
            yield
        except Exception as error:
            raise self._failure(error) from None  # The cause's text is not redacted.
        finally:
            self.runtime.running.discard(id(self))

    @property
    def name(self) -> str:
        name = self.id or (self.registration.name if self.registration else self.news.get("name"))
        return name if isinstance(name, str) else ""

    @functools.cached_property
    def secret_paths(self) -> frozenset[str]:
        """The arguments that are secret, or whose stored or live value was."""
        new = self.registration.options if self.registration else ResourceMeta.of(self.news)
        old = ResourceMeta.of(self.olds)
        return frozenset({*old.secrets, *old.formerly_secret, *new.secrets, *new.formerly_secret})

    @functools.cached_property
    def _secrets(self) -> set[str]:
        return set(secret_values([self.olds, self.news], self.secret_paths) if self.secret_paths else ())

    def redacted(self, message: str) -> str:
        # Pulumi's display reads "<{%" as the start of a colour command.
        return redact(message, self._secrets).replace("<{%", "<{ %")

    def sealed(self, props: Props) -> Props:
        """Marks as secret the properties that repeat a secret argument."""
        if not self.secret_paths:
            return props
        homes = {path.partition(".")[0] for path in self.secret_paths}
        # A read has no inputs to find the secrets in, so it goes by what was sealed before.
        earlier = self.olds.get(RECORD_KEY, {}).get("sealed", ()) if self.verb == "read" else ()
        keys = sorted({*copies(props, self._secrets), *earlier} - homes)
        return seal(props, keys) | {RECORD_KEY: props[RECORD_KEY] | ({"sealed": keys} if keys else {})}

    def outputs(self, stored: StoredState[Any, Any], meta: ResourceMeta | None = None) -> Props:
        """The outputs to store. Prose in the status comes from Google, and may quote a secret."""

        def clean(value: Any) -> Any:
            if isinstance(value, list):
                return [clean(item) for item in value]
            return self.redacted(value) if isinstance(value, str) and " " in value else value

        status = stored.status.replace(**{name: clean(value) for name, value in vars(stored.status).items()})
        stored = replace(stored, status=status, dead=clean(stored.dead))
        return self.sealed(write_outputs(stored, meta or self.meta))

    def _log(self, level: Level, message: str) -> None:
        self.host.log(level, self.redacted(f"{self.noun} {self.name}"), self.redacted(message))

    def warn_once(self, message: str) -> None:
        """Warns once in a run, although Pulumi checks a resource twice when it replaces it."""
        if (key := (self.host.urn or self.name, message)) not in self.runtime.warned:
            self.runtime.warned.add(key)
            self._log("warning", message)

    def driver(self, spec: Any, unfinished: str | None = None) -> Driver[Any, Any] | ActionDriver[Any, Any]:
        # Late: check and diff load no Google library.
        from ..core.gcp.connection import Cloud
        from ..core.reconcile.actions import ActionDriver
        from ..core.reconcile.driver import Driver
        from ..core.reconcile.lifecycle import Action

        verb = unfinished or self.verb  # Finishing a create may take as long as a create.
        asked = self.host.timeout or self.meta.timeouts.get(self.verb) or self.meta.timeouts.get(verb)
        call: Call = Call(
            self.runtime.clock,
            asked or (READ_LIMIT if self.verb == "read" else spec.time_limit(verb)),
            cancelled=lambda: self._cancelled(call),
            on_status=functools.partial(self._log, "status"),
            info=functools.partial(self._log, "info"),
            warn=functools.partial(self._log, "warning"),
        )
        lifecycle = lifecycle_of(self.kind)(Cloud(self.runtime.connection(self.meta), call))
        if isinstance(lifecycle, Action):
            return ActionDriver(lifecycle)
        return Driver(lifecycle, self.runtime.claims, self.secret_paths)

    def _cancelled(self, call: Call) -> bool:
        # Asked at every pause, which makes it the place to notice a full set of waits too.
        if hint := self.runtime.parallel_hint(call.clock.now() - call.started):
            self._log("warning", hint)
        return self.runtime.interrupted.is_set() or self.host.abandoned()

    def _failure(self, error: Exception) -> RequestError:
        partial = error if isinstance(error, PartialError) else None
        cause = partial.cause if partial else error
        words = str(cause)
        if not isinstance(cause, HypercomputeError):
            words = f"{cause!r}\nThis is a bug in pulumi-hypercompute; {DEBUG_VARIABLE}=1 shows where."
        subject = f"{self.noun} {partial.stored.id if partial else self.name}".strip()
        lines = [f"Cannot {self.verb} {subject}: {words}"]
        if partial:
            lines.append(self._what_is_left(partial))
        elif self.verb == "delete" and not isinstance(cause, RefusedError):
            lines.append(
                f"The {self.noun} stays in the state, and may still be billing until a delete succeeds."
            )
        if is_on(self.runtime.environ, DEBUG_VARIABLE):
            lines.append("".join(traceback.format_exception(error)))
        failure = RequestError(self.redacted("\n".join(lines)))
        if partial:
            failure.partial = partial.stored.id, self.outputs(partial.stored)
        return failure

    def _what_is_left(self, partial: PartialError) -> str:
        billing = partial.stored.spec.billing
        exists = f"The {self.noun} {'exists' if partial.stored.uid else 'may exist'}"
        if self.verb == "create" and not self.host.saves_partial_state:
            return f"{exists}, and is not in the state. {billing} The next `pulumi up` resumes it."
        if partial.stored.dead:
            return f"The {self.noun} is in the state, and may hold quota until it is replaced or destroyed."
        next_step = "`pulumi up` resumes it; `pulumi destroy` removes it."
        return f"{exists}, and is in the state. {billing} {next_step}"
