"""One call from the engine: its messages, its time limit and its failure."""

from __future__ import annotations

import functools
import sys
import traceback
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..core.gcp.call import READ_LIMIT, Call
from ..core.reconcile.state import PartialError, StoredState
from ..errors import HypercomputeError, RefusedError
from ..host.entry import RECORD_KEY, token
from ..registry import spec_of
from . import checking
from .redaction import copies, redact, seal, secret_values
from .runtime import DEBUG_VARIABLE, Runtime
from .state import Props, ResourceMeta, write_outputs

if TYPE_CHECKING:
    from ..core.reconcile.actions import ActionDriver
    from ..core.reconcile.driver import Driver


class RequestContext:
    def __init__(
        self, kind: str, runtime: Runtime, verb: str, resource_id: str, props: tuple[Props, ...]
    ) -> None:
        self.kind, self.runtime, self.verb, self.props = kind, runtime, verb, props
        self.request = runtime.request()
        self.meta = ResourceMeta()
        self.noun = kind
        context = props[-1].get(RECORD_KEY, {})
        name = props[-1].get("name")
        self.name = resource_id or context.get("name") or (name if isinstance(name, str) else "")
        self.paths = {
            path
            for each in props
            for key in ("secrets", "concealed")
            for path in each.get(RECORD_KEY, {}).get(key, ())
        }

    def open(self) -> None:
        self.spec = spec_of(self.kind)
        self.noun = self.spec.noun
        if self.verb not in ("check", "diff") and "format" in checking.registered(self.props[-1]):
            self.meta = ResourceMeta.of(self.props[-1])
            self.runtime.require_same_cloud(self.meta)

    def redacted(self, message: str) -> str:
        # Pulumi's display reads "<{%" as the start of a colour command.
        return redact(message, self._secrets).replace("<{%", "<{ %")

    def secret_outputs(self, props: Props) -> Props:
        if not (self.paths and props):
            return props
        homes = {path.partition(".")[0] for path in self.paths}
        # A read has no inputs to find the secrets in, so it goes by what was sealed before.
        earlier = self.props[-1].get(RECORD_KEY, {}).get("sealed", ()) if self.verb == "read" else ()
        keys = sorted({*copies(props, self._secrets), *earlier} - homes)
        return seal(props, keys) | {RECORD_KEY: props[RECORD_KEY] | ({"sealed": keys} if keys else {})}

    @functools.cached_property
    def _secrets(self) -> set[str]:
        return (
            {text for props in self.props for text in secret_values(props, self.paths)}
            if self.paths
            else set()
        )

    def outputs(self, stored: StoredState, meta: ResourceMeta | None = None) -> Props:
        """The record as it is stored. Prose in its status comes from Google, and may quote a secret."""

        def redacted_value(value: Any) -> Any:
            if isinstance(value, list):
                return [redacted_value(item) for item in value]
            return self.redacted(value) if isinstance(value, str) and " " in value else value

        status = stored.status.replace(
            **{name: redacted_value(value) for name, value in vars(stored.status).items()}
        )
        return self.secret_outputs(
            write_outputs(replace(stored, status=status, dead=redacted_value(stored.dead)), meta or self.meta)
        )

    def _say(self, message: str, **kind: bool) -> None:
        self.runtime.log(
            self.request, self.redacted(f"{self.noun} {self.name}"), self.redacted(message), **kind
        )

    def warn_once(self, message: str) -> None:
        """The engine checks a resource twice when it replaces it."""
        key = (self.request.urn if self.request else self.name, message)
        if key not in self.runtime.warned:
            self.runtime.warned.add(key)
            self._say(message, warning=True)

    def driver(self, spec: Any, unfinished: str | None = None) -> Driver | ActionDriver:
        # Late: check and diff load no Google library.
        from ..core.gcp.connection import Cloud
        from ..core.reconcile.actions import ActionDriver
        from ..core.reconcile.driver import Driver
        from ..core.reconcile.lifecycle import Action
        from ..registry import lifecycle_of

        asked = self.request.timeout if self.request else self.meta.timeouts.get(self.verb)
        verb = unfinished or self.verb  # Finishing a create may take as long as a create.
        asked = asked or self.meta.timeouts.get(verb)
        call: Call = Call(
            self.runtime.clock,
            asked or (READ_LIMIT if self.verb == "read" else spec.time_limit(verb)),
            cancelled=lambda: self._cancelled(call),
            on_status=lambda state: self._say(state, status=True),
            info=self._say,
            warn=lambda message: self._say(message, warning=True),
        )
        lifecycle = lifecycle_of(self.kind)(Cloud(self.runtime.connection(self.meta), call))
        if isinstance(lifecycle, Action):
            return ActionDriver(lifecycle)
        return Driver(lifecycle, self.runtime.claims, frozenset(self.paths))

    def _cancelled(self, call: Call) -> bool:
        # Asked at every pause, which makes it the place to notice a full set of waits too.
        if hint := self.runtime.parallel_hint(call.clock.now() - call.started):
            self._say(hint, warning=True)
        return self.runtime.interrupted.is_set() or (self.request is not None and self.request.abandoned())

    def failure(self, error: Exception) -> HypercomputeError:
        partial = error if isinstance(error, PartialError) else None
        cause = partial.cause if partial else error
        words = str(cause)
        if not isinstance(cause, HypercomputeError):
            words = f"{cause!r}\nThis is a fault in pulumi-hypercompute; {DEBUG_VARIABLE}=1 shows where."
        subject = f"{self.noun} {partial.stored.id if partial else self.name}".strip()
        doing = f"Cannot {self.verb} " if self.verb not in ("check", "diff") else ""
        lines = [f"{doing}{subject}: {words}"]
        if partial:
            lines.append(self._aftermath(partial))
        elif self.verb == "delete" and not isinstance(cause, RefusedError):
            lines.append("It stays in the state, and may still be billing until a delete succeeds.")
        if self.runtime.enabled(DEBUG_VARIABLE):
            lines.append("".join(traceback.format_exception(error)))
        message = self.redacted("\n".join(lines))
        if self.request is None:
            sys.tracebacklimit = 0  # The stock host prints a traceback, and has no other switch.
        elif partial:
            outputs = self.outputs(partial.stored) | {"__provider": token(self.kind)}
            self.request.fail_with(message, partial.stored.id, outputs)
        else:
            self.request.fail_with(message)
        return HypercomputeError(message)

    def _aftermath(self, partial: PartialError) -> str:
        stored: StoredState = partial.stored
        exists = "It exists" if stored.uid else "It may exist"
        if self.request is None and self.verb == "create":
            return f"{exists}, and is not in the state. {partial.billing} The next `pulumi up` resumes it."
        if stored.dead:
            return "It is in the state, and may hold quota until it is replaced or destroyed."
        next_step = "`pulumi up` resumes it; `pulumi destroy` removes it."
        return f"{exists}, and is in the state. {partial.billing} {next_step}"
