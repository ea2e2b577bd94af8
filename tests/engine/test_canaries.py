"""A canary that is planted as a secret, in any argument of any kind, shows in no state, diff or message."""

import itertools
import json
import random
import re
import string
from dataclasses import dataclass

import pytest

from pulumi_hypercompute.core.gcp.settings import CONNECTION, DEFAULTS
from pulumi_hypercompute.core.schema.fields import Flag, fields_of
from pulumi_hypercompute.emulator import Fault, Scenario
from pulumi_hypercompute.engine import operations
from pulumi_hypercompute.registry import KINDS, spec_of
from tests.support.properties import examples
from tests.support.samples import Sample, samples_of
from tests.support.secret_engine import HOSTS, SecretEngine, secret

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8"}
ACTIONS = {
    "TpuServiceIdentity": Sample("TpuServiceIdentity", {"zone": "us-east5-b"}, replace={}),
    "WorkerGroup": Sample(
        "WorkerGroup", {}, replace={}, needs=lambda engine: {"target": engine.up("TpuNode", "n", **NODE).id}
    ),
}
SAMPLES = [(samples_of(kind) or [ACTIONS[kind]])[0] for kind in KINDS]
SAMPLES += samples_of("Fleet")[1 : examples(1)]  # A fleet of groups is slow, so it is for a thorough run.
NUMBER = 7351
CANARY = re.compile(rf"cnry[a-z]*|\b{NUMBER}\b", re.IGNORECASE)
FORMS = (
    "{}",
    "/{}",
    "{}@demo.iam.gserviceaccount.com",
    "projects/demo/locations/us/keyRings/ring/cryptoKeys/{}",
    "https://www.googleapis.com/auth/{}",
)
"""Ways to write a canary. The first that an argument accepts is used."""
KEY, ITEM = "<key>", "<item>"
PER_PROGRAM = 24


@dataclass(frozen=True)
class Site:
    """A place for a canary: a path of fields, ending in KEY if the canary is a map's key."""

    path: tuple
    form: str = "{}"
    depth: int = 99
    """How many steps of the path are in clear."""

    def canary(self, version):
        letters = random.Random(f"{self.path}{version}").choices(string.ascii_lowercase, k=6)
        return self.form.format("cnry" + "".join(letters))


def sites(block, path=()):
    """Each path that can hold a canary, with the type that it takes."""
    for name, field in fields_of(block).items():
        if field.has(Flag.COMPUTED) or field.has(Flag.IN_ID):
            continue
        here = (*path, name, ITEM) if field.container else (*path, name)
        if field.container is dict:
            yield (*path, name, KEY), str
        yield from sites(field.type, here) if field.nested else [(here, field.type)]


def least(field):
    """A value for one item of a field, which has what is required and no more."""
    if field.nested:
        required = {name: inner for name, inner in fields_of(field.type).items() if inner.required}
        return {
            name: [least(each)] if each.container is list else least(each) for name, each in required.items()
        }
    return {str: "plain", int: 1, bool: True}[field.type]


def plant(block, given, path, canary):
    name, *rest = path
    field = fields_of(block)[name]

    def item(old, rest):
        if field.nested:
            return plant(field.type, old or least(field), rest, canary)
        return NUMBER if field.type is int else canary

    old = given.get(name)
    if not field.container:
        new = item(old, rest)
    elif field.container is list:
        new = [item(old[0] if old else None, rest[1:]), *(old or [])[1:]]
    elif rest == [KEY]:
        new = (old or {}) | {canary: next(iter(old.values())) if old and field.nested else least(field)}
    else:
        key = next(iter(old or ["plain"])) if field.nested else "plain"
        new = (old or {}) | {key: item((old or {}).get(key), rest[1:])}
    return given | {name: new}


def hide(value, canaries, depth=0):
    """Marks each canary as a secret, or whatever holds it at its site's depth. A key takes its map along."""
    text = json.dumps(value)
    held = {canary: at for canary, at in canaries.items() if canary in text}
    if not held:
        return value
    whole = depth >= min(held.values()) or not isinstance(value, dict | list)
    if whole or (isinstance(value, dict) and held.keys() & value.keys()):
        return secret(value)
    if isinstance(value, list):
        return [hide(item, held, depth + 1) for item in value]
    return {key: hide(item, held, depth + 1) for key, item in value.items()}


def program(kind, arguments, chosen, version=0):
    for site in chosen:
        arguments = plant(spec_of(kind), arguments, site.path, site.canary(version))
    return hide(arguments, {site.canary(version): site.depth for site in chosen} | {str(NUMBER): 99})


def leaks(engine):
    found = ((text, CANARY.search(text)) for text in engine.shown)
    return [text[max(0, match.start() - 150) : match.end() + 50] for text, match in found if match]


@pytest.fixture
def start(start_cloud, monkeypatch):
    """Starts an engine on a cloud of its own. Detailed diffs count among what it shows."""
    diff, started = operations.diff, []

    def noting(*args):
        plan = diff(*args)
        started[-1].shown.append(repr(plan.differences))
        return plan

    def start(host):
        started.append(SecretEngine(start_cloud(Scenario.instant()), host))
        started[-1].owner, started[-1].timeouts = "cnryowner", dict.fromkeys(("create", "update"), 20)
        return started[-1]

    monkeypatch.setattr(operations, "diff", noting)
    yield start
    for engine in started:  # A canary is sent as written where the discovery documents have an enum.
        engine.emulator.clear_requests()


def failing(engine, fault, command, *args, **arguments):
    """Runs a command while Google fails, and quotes all that the state or the program may have told it."""
    known = [
        [saved.outputs for saved in engine.state.values()],
        arguments,
        arguments and engine.secret_config,
    ]
    quoted = " ".join(f"'{each}'" for each in sorted(set(CANARY.findall(json.dumps(known, default=str)))))
    for kind, method in fault:
        engine.emulator.inject(Fault(kind, method, times=None, message=f"Cannot use {quoted} here."))
    engine.attempt(command, *args, **arguments)
    engine.emulator.clear_faults()


REFUSED = [("bad-request", method) for method in ("POST", "PATCH", "DELETE")]
UNFINISHED = [("operation-fails", method) for method in ("POST", "PATCH")]
UNREADABLE = [("bad-request", "GET")]


def live_through(engine, sample, chosen, rng):
    """Creates, edits, refreshes, replaces and undoes it, with failures. False if it is never created."""
    kind, plain = sample.kind, sample.arguments | sample.needs(engine)
    engine.state.clear()  # What it depends on stays in the cloud, and takes no part.

    faults = itertools.cycle(rng.sample([REFUSED, UNFINISHED], 2))

    def up(version, edit=()):
        if version is None:
            engine.secret_config, arguments = {}, plain
        else:
            label = Site(("defaultLabels", KEY)).canary(version), Site(("defaultLabels",)).canary(version)
            if "labels" in fields_of(spec_of(kind)):
                engine.secret_config = {"defaultLabels": json.dumps(dict([label]))}
            arguments = program(kind, plain | dict(edit), chosen, version)
        failing(engine, next(faults), engine.up, kind, "it", **arguments)
        failing(engine, rng.choice([UNREADABLE, ()]), engine.refresh)
        return engine.attempt(engine.up, kind, "it", **arguments)

    created = up(0)
    if created:
        before = engine.fork().state
        up(1)
        engine.state, after = before, engine.state  # To the older state, the edit is drift.
        engine.attempt(engine.refresh)
        engine.state = after
        up(2, sample.replace)
        failing(engine, REFUSED, engine.destroy)
        up(None)
    assert not leaks(engine), [site.path for site in chosen]
    return created


@pytest.mark.parametrize("attempt", range(examples(1)))
@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_a_canary_in_any_argument_stays_secret(start, sample, attempt):
    seed = attempt + SAMPLES.index(sample)  # The hosts take turns, over programs, kinds and attempts.
    rng, engine, kind = random.Random(seed), start(HOSTS[seed % len(HOSTS)]), sample.kind
    needed = sample.needs(engine)
    plain = sample.arguments | needed

    def accepted(chosen):
        return engine.attempt(engine.preview, kind, "it", **program(kind, plain, chosen))

    # Every site is previewed alone, where most refuse a canary. The others are dealt into valid programs.
    everywhere, programs = list(sites(spec_of(kind))), []
    for path, holds in rng.sample(everywhere, len(everywhere)):
        forms = (Site(path, form, rng.randint(1, len(path))) for form in FORMS[: None if holds is str else 1])
        valid = None
        for site in forms:
            if (valid := site if accepted([site]) else None) or "use one of" in engine.shown[-2]:
                break
        assert not leaks(engine), path
        engine.shown.clear()
        if valid and holds is str and path[0] not in needed:
            roomy = (each for each in programs if len(each) < PER_PROGRAM)
            if (home := next((each for each in roomy if accepted([*each, valid])), None)) is None:
                programs.append(home := [])
            home.append(valid)

    def exists(site):
        """Whether Google takes it, as it does not a reservation that nobody made."""
        alone = start(HOSTS[0])
        arguments = program(kind, sample.arguments | sample.needs(alone), [site])
        created = alone.attempt(alone.up, kind, "it", **arguments)
        assert not leaks(alone), site.path
        return created

    lived, hosts = [], itertools.islice(itertools.cycle(HOSTS), seed, None)
    for chosen in programs or [[]]:
        if live_through(start(next(hosts)), sample, chosen, rng):
            lived += chosen
        elif (rest := list(filter(exists, chosen))) and live_through(start(next(hosts)), sample, rest, rng):
            lived += rest
    assert len(lived) >= sum(map(len, programs)) / 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_secret_part_of_an_id_gets_a_warning(start, kind):
    engine = start("upgraded")
    for name in spec_of(kind).flagged(Flag.IN_ID):
        engine.attempt(engine.preview, kind, "it", **{name: secret("us-east5-b")})
        assert f"{name}: the secret becomes part of the id" in engine.text


@pytest.mark.parametrize("host", HOSTS)
def test_a_canary_in_any_setting_stays_secret(start, host):
    engine, in_id = start(host), {"project": "demo", "region": "us-east5", "zone": "us-east5-b"}
    engine.secret_config = in_id
    engine.preview("TpuNode", "it", accelerator_type="v6e-8")
    assert all(f"gcp:{key} is a secret, but becomes part of ids" in engine.text for key in in_id)

    # A key is never sent, so Google cannot quote it; test_credentials.py shows that no error does.
    keys = (DEFAULTS | CONNECTION).keys() - {*in_id, "credentials"}
    for shape in ("{}", '["{}"]', '{{"{0}-": "{0}!"}}', '{{"{0}": "{0}"}}'):
        engine.secret_config = {key: shape.format(Site((key,)).canary(0)) for key in keys}
        failing(engine, REFUSED, engine.up, "TpuNode", "it", **NODE)
    engine.up("TpuNode", "it", **NODE)
    failing(engine, UNREADABLE, engine.refresh)
    failing(engine, REFUSED, engine.destroy)
    assert any("Cannot use '[secret]" in text for text in engine.shown)
    assert not leaks(engine)
