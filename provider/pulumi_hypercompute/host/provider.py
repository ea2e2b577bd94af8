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
from ..engine.request import Serving
from ..engine.runtime import Runtime
from ..engine.state import Header, Props, read_intent, read_record, write_inputs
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
        with self._serving("check", "", _olds, _news) as serving:
            checked = checking.check(serving.spec, _olds, _news, self.runtime)
            for warning in checked.warnings:
                serving.warn_once(warning)
            # Naming the property would make the engine print its whole value, secrets included.
            failures = [dynamic.CheckFailure("", serving.redacted(fault)) for fault in checked.faults]
            return dynamic.CheckResult(serving.sealed(checked.inputs), failures)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        with self._serving("diff", _id, _olds, _news) as serving:
            old, new = Header.of(_olds), Header.of(_news)
            self.runtime.require_same_cloud(old)
            record, intent = read_record(serving.spec, _id, _olds), read_intent(serving.spec, _news)
            checked = new.owner in self.runtime.checked
            # Before it deletes a resource first, the engine asks about each dependant, with unknowns
            # for what comes from that resource. It then acts on the answer, whatever the values will be.
            cascade = not checked and has_unknown(dump(intent.spec))
            plan = planning.plan(record, intent, new, {*old.secrets, *old.concealed, *new.secrets}, cascade)
            # A refresh asks too, only to label its own result. It must neither fail nor speak of plans.
            if checked or cascade:
                if plan.refusal:
                    raise plan.refusal
                for note in plan.notes:
                    serving.warn_once(note)
                if not plan.replaces:
                    self.runtime.claims.add(_id, record.uid, record.nonce)
            resettled = any(
                getattr(old, key) != getattr(new, key) for key in ("connection", "withheld", "secrets")
            )
            return dynamic.DiffResult(
                plan.changes or resettled, plan.replaces, delete_before_replace=plan.delete_first
            )

    def create(self, props: Props) -> dynamic.CreateResult:
        with self._serving("create", "", props) as serving:
            intent = read_intent(serving.spec, props)
            record = serving.driver(intent.spec).create(intent)
            return dynamic.CreateResult(record.id, serving.outputs(record))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        with self._serving("update", _id, _olds, _news) as serving:
            old, new = Header.of(_olds), serving.header
            self.runtime.require_same_cloud(old)
            # The engine marks outputs secret only where the new inputs are.
            retired = {*old.secrets, *old.concealed} - set(new.secrets)
            serving.header = replace(new, concealed=sorted(retired))
            intent = read_intent(serving.spec, _news)
            before = read_record(serving.spec, _id, _olds)
            record = serving.driver(intent.spec, before.unfinished).update(before, intent)
            return dynamic.UpdateResult(serving.outputs(record, None if record.unfinished else new))

    def read(self, id_: str, props: Props) -> dynamic.ReadResult:
        with self._serving("read", id_, props) as serving:
            if not serving.header.owner:
                return self._get(id_, props, serving)
            before = read_record(serving.spec, id_, props)
            if (record := serving.driver(before.spec).read(before)) is None:
                return dynamic.ReadResult("", {})
            inputs = None
            if before.differ().compare(record.spec, before.spec):
                given = as_inputs(record.spec, record.held | record.defaulted)
                inputs = serving.sealed(write_inputs(given, serving.header))
            return dynamic.ReadResult(id_, serving.outputs(record), inputs)

    def _get(self, written: str, props: Props, serving: Serving) -> dynamic.ReadResult:
        refreshing = "format" in checking.registered(props)
        if not refreshing:
            serving.header = checking.header_for(props[RECORD_KEY], self.runtime)
        resource_id, collection = relative(written.strip()), getattr(serving.spec, "collection", r"\w+")
        if not re.fullmatch(rf"projects(/\w[-\w.:~+]*)+/{collection}/\w[-\w.~+]*", resource_id):
            raise RefusedError(
                f"That is not the id of a {serving.spec.noun}.", "Give its full name, from projects/ on."
            )
        if record := serving.driver(None).get(resource_id):
            return dynamic.ReadResult(resource_id, serving.outputs(record))
        if refreshing:
            return dynamic.ReadResult("", {})
        raise HypercomputeError("It does not exist.", "Check the id.")

    def delete(self, _id: str, _props: Props) -> None:
        with self._serving("delete", _id, _props) as serving:
            record = read_record(serving.spec, _id, _props)
            serving.driver(record.spec).delete(record)

    @contextlib.contextmanager
    def _serving(self, verb: str, resource_id: str, *props: Props) -> Iterator[Serving]:
        serving = Serving(self.kind, self.runtime, verb, resource_id, props)
        try:
            with (
                self.runtime.running() if verb in ("create", "update", "delete") else contextlib.nullcontext()
            ):
                serving.open()
                yield serving
            return
        except Exception as error:
            failure = serving.failure(error)
        raise failure  # Out here it has no cause, whose text was never redacted.
