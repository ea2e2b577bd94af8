"""The dynamic provider: translates between Pulumi's calls and the driver."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pulumi import dynamic

from ..core.schema.fields import dump
from ..core.schema.merging import as_inputs
from ..core.schema.references import relative
from ..core.schema.unknown import has_unknown
from ..engine import checking, planning
from ..engine.request import RequestContext
from ..engine.runtime import Runtime
from ..engine.state import Props, ResourceMeta, read_desired, read_stored, write_inputs
from ..errors import HypercomputeError, RefusedError
from .entry import RECORD_KEY

if TYPE_CHECKING:
    pass


class Provider(dynamic.ResourceProvider):
    def __init__(self, kind: str, runtime: Runtime) -> None:
        self.kind = kind
        self.runtime = runtime

    def configure(self, req: dynamic.ConfigureRequest) -> None:
        self.runtime.configure(req.config)

    def check(self, _olds: Props, _news: Props) -> dynamic.CheckResult:
        with self._request("check", "", _olds, _news) as request:
            checked = checking.check(request.spec, _olds, _news, self.runtime)
            for warning in checked.warnings:
                request.warn_once(warning)
            # Naming the property would make the engine print its whole value, secrets included.
            failures = [dynamic.CheckFailure("", request.redacted(error)) for error in checked.errors]
            return dynamic.CheckResult(request.secret_outputs(checked.inputs), failures)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        with self._request("diff", _id, _olds, _news) as request:
            old, new = ResourceMeta.of(_olds), ResourceMeta.of(_news)
            self.runtime.require_same_cloud(old)
            stored, desired = read_stored(request.spec, _id, _olds), read_desired(request.spec, _news)
            checked = new.owner in self.runtime.checked
            # Before it deletes a resource first, the engine asks about each dependant, with unknowns
            # for what comes from that resource. It then acts on the answer, whatever the values will be.
            cascade = not checked and has_unknown(dump(desired.spec))
            plan = planning.plan(
                stored, desired, new, {*old.secrets, *old.formerly_secret, *new.secrets}, cascade
            )
            # A refresh asks too, only to label its own result. It must neither fail nor speak of plans.
            if checked or cascade:
                if plan.refusal:
                    raise plan.refusal
                for note in plan.notes:
                    request.warn_once(note)
                if not plan.replaces:
                    self.runtime.claims.add(_id, stored.uid, stored.claim_id)
            resettled = any(
                getattr(old, key) != getattr(new, key)
                for key in ("connection", "secret_config_keys", "secrets")
            )
            return dynamic.DiffResult(
                plan.changes or resettled, plan.replaces, delete_before_replace=plan.delete_first
            )

    def create(self, props: Props) -> dynamic.CreateResult:
        with self._request("create", "", props) as request:
            desired = read_desired(request.spec, props)
            stored = request.driver(desired.spec).create(desired)
            return dynamic.CreateResult(stored.id, request.outputs(stored))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        with self._request("update", _id, _olds, _news) as request:
            old, new = ResourceMeta.of(_olds), request.meta
            self.runtime.require_same_cloud(old)
            # The engine marks outputs secret only where the new inputs are.
            retired = {*old.secrets, *old.formerly_secret} - set(new.secrets)
            request.meta = replace(new, formerly_secret=sorted(retired))
            desired = read_desired(request.spec, _news)
            before = read_stored(request.spec, _id, _olds)
            stored = request.driver(desired.spec, before.unfinished).update(before, desired)
            return dynamic.UpdateResult(request.outputs(stored, None if stored.unfinished else new))

    def read(self, id_: str, props: Props) -> dynamic.ReadResult:
        with self._request("read", id_, props) as request:
            if not request.meta.owner:
                return self._get(id_, props, request)
            before = read_stored(request.spec, id_, props)
            if (stored := request.driver(before.spec).read(before)) is None:
                return dynamic.ReadResult("", {})
            inputs = None
            if before.differ().compare(stored.spec, before.spec):
                given = as_inputs(stored.spec, stored.managed_fields | stored.defaulted)
                inputs = request.secret_outputs(write_inputs(given, request.meta))
            return dynamic.ReadResult(id_, request.outputs(stored), inputs)

    def _get(self, written: str, props: Props, request: RequestContext) -> dynamic.ReadResult:
        refreshing = "format" in checking.registered(props)
        if not refreshing:
            request.meta = checking.meta_for(props[RECORD_KEY], self.runtime)
        resource_id, collection = relative(written.strip()), getattr(request.spec, "collection", r"\w+")
        if not re.fullmatch(rf"projects(/\w[-\w.:~+]*)+/{collection}/\w[-\w.~+]*", resource_id):
            raise RefusedError(
                f"That is not the id of a {request.spec.noun}.", "Give its full name, from projects/ on."
            )
        if stored := request.driver(None).get(resource_id):
            return dynamic.ReadResult(resource_id, request.outputs(stored))
        if refreshing:
            return dynamic.ReadResult("", {})
        raise HypercomputeError("It does not exist.", "Check the id.")

    def delete(self, _id: str, _props: Props) -> None:
        with self._request("delete", _id, _props) as request:
            stored = read_stored(request.spec, _id, _props)
            request.driver(stored.spec).delete(stored)

    @contextlib.contextmanager
    def _request(self, verb: str, resource_id: str, *props: Props) -> Iterator[RequestContext]:
        request = RequestContext(self.kind, self.runtime, verb, resource_id, props)
        try:
            with (
                self.runtime.running() if verb in ("create", "update", "delete") else contextlib.nullcontext()
            ):
                request.open()
                yield request
            return
        except Exception as error:
            failure = request.failure(error)
        raise failure  # Out here it has no cause, whose text was never redacted.
