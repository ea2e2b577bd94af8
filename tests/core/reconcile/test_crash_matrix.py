"""Every resource and verb, cut at every API call, before and after the server acts."""

import itertools

import pytest
import requests

from pulumi_hypercompute.core.gcp.call import Call
from pulumi_hypercompute.core.gcp.connection import Cloud, Connection
from pulumi_hypercompute.core.gcp.settings import Settings
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.registry import lifecycle_of, spec_of
from tests.support.engine import Engine, Failed, Killed
from tests.support.samples import all_samples, cloud_kinds, samples_of

STEP = 0.3  # Long enough for one poll to find each step unfinished.
SETTLED = 600


class Cutter:
    """Cuts a run at its nth request: as kill -9 does, or as Ctrl-C does."""

    def __init__(self, monkeypatch):
        self.cut, send = None, requests.Session.send

        def sending(session, request, **options):
            if self.cut is None:
                return send(session, request, **options)
            engine, how, moment = self.cut
            if self.was_cut and how == "kill":
                raise Killed
            self.left -= 1
            if self.left != -1:
                return send(session, request, **options)
            self.was_cut, self.on_read = True, request.method == "GET" or "/listManaged" in request.url
            if moment == "after":
                send(session, request, **options)
            engine.runtime.interrupted.set()
            raise Killed if how == "kill" else requests.ConnectionError

        monkeypatch.setattr(requests.Session, "send", sending)

    def run(self, command, engine, how, moment, nth):
        """Whether the command made enough calls to be cut."""
        self.cut, self.left, self.was_cut = (engine, how, moment), nth, False
        try:
            command()
        except (Killed, Failed):
            if not self.was_cut:
                raise
        finally:
            self.cut = None
        return self.was_cut


def listed_as_owned(engine, kind):
    cloud = Cloud(Connection(Settings({}, engine.environ)), Call(engine.emulator.clock, 60))
    return {name: found for name, found, *_ in lifecycle_of(kind)(cloud).list_all("demo") if found.owner_tag}


def cases():
    for sample, verb in itertools.product(all_samples(), ("create", "update", "replace", "delete")):
        # A replacement that deletes first is a delete and then a create, so one kind stands for all.
        replaces = spec_of(sample.kind).creates_first or sample.kind == "TpuNode"
        if {"update": sample.update, "replace": replaces}.get(verb, True):
            yield from (
                pytest.param(sample, verb, how, id=f"{sample}-{verb}-{how}") for how in ("kill", "interrupt")
            )


def test_every_cloud_resource_has_a_sample():
    assert [kind for kind in cloud_kinds() if not samples_of(kind)] == []


@pytest.mark.parametrize(("sample", "verb", "how"), list(cases()))
def test_nothing_is_leaked_doubled_or_lost(start_cloud, monkeypatch, sample, verb, how):
    cloud, cutter = start_cloud(Scenario.uniform(STEP)), Cutter(monkeypatch)
    engine = Engine(cloud)
    before = sample.arguments | sample.needs(engine)
    after = before | {"update": sample.update, "replace": sample.replace}.get(verb, {})
    others, bystanders = set(engine.state), {row.id for row in cloud.objects()}

    def up():
        return engine.up(sample.kind, "it", **after)

    def destroy():
        engine.destroy("it") if "it" in engine.state else engine.finish()

    def ours():
        return {row.id for row in cloud.objects() if row.state != "DELETING"} - bystanders

    engine.up(sample.kind, "it", **before)
    count = len(ours())
    destroy()
    for nth in itertools.count():
        for moment, then in itertools.product(("before", "after"), ("again", "destroy")):
            if moment == "after" and cutter.on_read:
                continue  # The server does not act on a read, so both sides of one are the same cut.
            if verb != "create":
                engine.up(sample.kind, "it", **before)
            existing = ours()
            if not cutter.run(destroy if verb == "delete" else up, engine, how, moment, nth):
                assert nth >= 2, "every verb reads, and then acts"
                return
            where = f"cut {moment} call {nth}, then {then}"
            at_the_cut = ours()
            if verb == "update":
                assert at_the_cut == existing, where

            if then == "destroy" or verb == "delete":
                if verb == "delete" and then == "again":
                    cloud.advance(SETTLED)
                destroy()
                if ours() and how == "kill" and verb in ("create", "replace"):
                    # The state never heard of it, so it must be findable, and the next `up` must take it.
                    assert listed_as_owned(engine, sample.kind), where
                    up()
                    destroy()
            else:
                up()
                assert len(ours()) == count, where
                if verb != "replace":
                    assert at_the_cut <= ours(), where
                engine.refresh()
                assert engine.preview(sample.kind, "it", **after).op == "same", where
                destroy()
            cloud.advance(SETTLED)
            assert {row.id for row in cloud.objects()} == bystanders, where
            assert set(engine.state) == others, where
