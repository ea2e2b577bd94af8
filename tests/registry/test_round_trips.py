"""Any valid spec of any kind reads back as no change, and its requests agree with the discovery documents."""

import random

import pytest

from pulumi_hypercompute.core.reconcile.lifecycle import Read
from pulumi_hypercompute.core.schema.differ import Differ
from pulumi_hypercompute.core.schema.fields import Change
from pulumi_hypercompute.core.schema.references import Location
from pulumi_hypercompute.core.schema.spec import CloudSpec
from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.engine.state import read_desired
from pulumi_hypercompute.registry import KINDS, lifecycle_of, spec_of
from tests.registry.examples import EXAMPLES, starting_points
from tests.support.discovery import problems
from tests.support.engine import Engine, Failed, over_the_wire
from tests.support.properties import examples
from tests.support.random_specs import RandomSpecs, is_set, leaves, name_of

EXTRA = 8
"""How many arguments an example sets at random, beside those that no example has set yet."""


@pytest.fixture
def observations(kind, monkeypatch):
    """What the provider read of each object. A refresh is left out, as it may trust the state."""
    seen, lifecycle = {}, lifecycle_of(kind)
    if issubclass(spec_of(kind), CloudSpec):
        observe = lifecycle.observe

        def recorded(self, resource_id, spec, read):
            observed = observe(self, resource_id, spec, read)
            if observed and read is not Read.REFRESH:
                seen[resource_id] = observed.spec
            return observed

        monkeypatch.setattr(lifecycle, "observe", recorded)
    return seen


def differences(kind, made, live):
    desired, location = read_desired(spec_of(kind), over_the_wire(made.inputs)), Location.of(made.id)
    wanted = desired.spec.resolved_at(location)
    changes = Differ(location, defaulted=desired.defaulted).compare(live, wanted)
    return [
        each.describe() for each in wanted.customize_diff(live, changes) if each.change is not Change.LOCAL
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_any_valid_spec_reads_back_as_no_change(kind, start_cloud, observations):
    spec, cloud, seeded = spec_of(kind), start_cloud(Scenario.instant()), random.Random(kind)
    specs = RandomSpecs(spec, EXAMPLES.get(None, {}) | EXAMPLES.get(kind, {}), seeded)
    engine = Engine(cloud)
    starts, references = starting_points(kind, engine)
    every = [leaf for leaf in leaves(spec) if leaf[0][1].name not in references]
    engine.state.clear()  # What it refers to stays, and need not be refreshed each time.
    untried, sent, refused = list(every), 0, []
    while untried or sent < examples(1):
        # The first argument picks a starting point that takes it. The others are added if they fit.
        first, *others = seeded.sample(untried, len(untried)) + seeded.sample(every, min(len(every), EXTRA))
        tries = (specs.with_leaf(start, first) for start in seeded.sample(starts, len(starts)) * 5)
        arguments = next(filter(None, tries), None)
        assert arguments, f"No valid example sets {name_of(first)}. Add one to examples.py."
        kept = [first]
        for leaf in others:
            if (edited := specs.with_leaf(arguments, leaf)) and all(is_set(edited, each) for each in kept):
                arguments, kept = edited, [*kept, leaf]

        try:
            made = engine.up(kind, "it", **arguments)
        except Failed as failure:
            # Google may refuse what preview warned of. Then the example does not count.
            refused.append(failure)
            if not specs.check(arguments).warnings or "it" in engine.state or len(refused) > sent + 5:
                raise AssertionError(arguments) from failure
            continue
        if issubclass(spec, CloudSpec):
            assert differences(kind, made, observations[made.id]) == [], arguments
        engine.refresh()
        assert engine.preview(kind, "it", **arguments).op == "same", arguments
        engine.destroy("it")
        untried, sent = [leaf for leaf in untried if not is_set(arguments, leaf)], sent + 1
    assert [problem for call in cloud.requests for problem in problems(call)] == []
