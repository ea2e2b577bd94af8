"""Ownership through moves and renames, and what a resume or an adoption bears with."""

import pytest

from pulumi_hypercompute.core.schema.owner_tags import OWNER_LABEL
from pulumi_hypercompute.emulator import Fault, Scenario
from pulumi_hypercompute.registry import spec_of
from tests.support.checks import failure, writes
from tests.support.engine import Engine
from tests.support.samples import all_samples

pytestmark = pytest.mark.both_hosts

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8"}
FIXED_TAGS = ("InstanceTemplate", "WorkloadPolicy", "ResizeRequest")
each_sample = pytest.mark.parametrize("sample", all_samples(), ids=str)


@pytest.fixture
def cloud(start_cloud):
    return start_cloud(Scenario.instant())


def identities(cloud):
    return {row.name: row.id for row in cloud.objects()}


def moved(engine, stack="team"):
    """The stack that holds this one's state after a rename, or after `pulumi state move`."""
    other = engine.fork()
    other.stack = stack
    return other


@each_sample
def test_after_a_move_the_old_stack_can_neither_resume_nor_delete_it(engine, cloud, sample):
    arguments = sample.arguments | sample.needs(engine)
    first = engine.up(sample.kind, "it", **arguments)
    existing, team = identities(cloud), moved(engine)
    step = team.up(sample.kind, "it", **arguments)
    assert (step.op, step.id) == ("same" if spec_of(sample.kind).creates_first else "update", first.id)
    team.refresh()
    assert team.preview(sample.kind, "it", **arguments).op == "same"
    if sample.kind not in FIXED_TAGS:
        assert {each.method for each in writes(cloud)[-1:]} == {"PATCH"}
        cloud.clear_requests()
        assert "belongs to another stack" in failure(Engine(cloud).up, sample.kind, "it", **arguments)
        engine.destroy("it")
        assert writes(cloud) == []
    assert identities(cloud) == existing
    team.destroy("it")
    assert "does not exist" in failure(team.get, sample.kind, first.id)


def test_a_re_tag_that_the_state_never_heard_of_is_taken_up(engine, cloud):
    engine.up("TpuNode", "it", **NODE)
    moved(engine).up("TpuNode", "it", **NODE)
    team = moved(engine)
    team.up("TpuNode", "it", **NODE)
    team.destroy()
    assert cloud.objects() == []


def test_a_re_tag_that_failed_leaves_it_ours_and_is_tried_again(engine, cloud):
    node = engine.up("TpuNode", "it", **NODE)
    team, before = moved(engine), cloud.get(node.id)["labels"][OWNER_LABEL]
    cloud.inject(Fault("permission", "PATCH"))
    failure(team.up, "TpuNode", "it", **NODE)
    team.up("TpuNode", "it", **NODE, deletion_policy="PREVENT")
    team.up("TpuNode", "it", **NODE, deletion_policy="PREVENT")
    assert cloud.get(node.id)["labels"][OWNER_LABEL] != before
    home = moved(team, engine.stack)
    home.up("TpuNode", "it", **NODE, deletion_policy="PREVENT")
    assert cloud.get(node.id)["labels"][OWNER_LABEL] == before


def test_another_machine_or_owner_setting_plans_no_re_tag(engine, monkeypatch):
    engine.up("TpuNode", "it", **NODE)
    registered = engine._registered

    def elsewhere(*args):
        props = registered(*args)
        return props | {"__hc": props["__hc"] | {"owner": "colleague"}}

    monkeypatch.setattr(engine, "_registered", elsewhere)
    assert engine.preview("TpuNode", "it", **NODE).op == "same"


@each_sample
def test_the_name_survives_a_rename_and_a_failed_replacement(engine, cloud, sample):
    arguments = sample.arguments | sample.needs(engine)
    first = engine.up(sample.kind, "it", **arguments)
    existing, renamed = identities(cloud), moved(engine)
    creates_first = spec_of(sample.kind).creates_first
    if creates_first:
        cloud.inject(Fault("permission", "DELETE"))
    elif sample.kind == "ComputeResource":
        cloud.inject(Fault("permission", "PATCH", skip=1))
    else:
        cloud.inject(Fault("permission", "POST", path="(?<!listManagedInstances)$"))
    failure(renamed.up, sample.kind, "it", **arguments | sample.replace)
    assert renamed.up(sample.kind, "it", **arguments).id == first.id
    assert identities(cloud) == existing or not creates_first


@each_sample
def test_adopting_nothing_is_refused_if_required_and_otherwise_warned_of(engine, cloud, sample):
    arguments = sample.arguments | sample.needs(engine) | {"name": "mistyped"}
    cloud.clear_requests()
    assert "mistyped to adopt" in failure(engine.up, sample.kind, "it", **arguments, adopt="required")
    assert writes(cloud) == []
    made = engine.up(sample.kind, "it", **arguments, adopt=True)
    assert "so a new one is created" in made.text
    assert made.inputs["adopt"] is True
    adopted = Engine(cloud, stack="other").up(sample.kind, "it", **arguments, adopt="required")
    assert (adopted.id, "to adopt" in adopted.text) == (made.id, False)


def test_what_was_adopted_is_replaced_under_its_name_and_never_given_up_for_another(engine, cloud):
    Engine(cloud, stack="other").up("TpuNode", "it", **NODE, name="shared")
    node = NODE | {"name": "shared", "adopt": "required"}
    engine.up("TpuNode", "it", **node)
    assert "before it is known" in failure(engine.up, "TpuNode", "it", **node | {"name": "shred"})
    step = engine.up("TpuNode", "it", **node, capacity="spot")
    assert (step.op, "to adopt" in step.text) == ("replace", False)
    assert 'adopt = "yes please": give True, False or "required"' in failure(
        engine.preview, "TpuNode", "it", **NODE, adopt="yes please"
    )


@pytest.mark.parametrize("takes_over", [{}, {"adopt": True}], ids=["resume", "adopt"])
@pytest.mark.parametrize(
    ("reply", "warned"),
    [
        ({"serviceAccount": {"scope": ["https://www.googleapis.com/auth/logging.write"]}}, False),
        ({"networkConfig": {"subnetwork": "projects/demo/regions/us-east5/subnetworks/auto"}}, False),
        ({"networkConfig": {"queueCount": None}}, True),
    ],
    ids=["moved-scopes", "moved-subnetwork", "not-echoed"],
)
def test_a_moved_default_or_an_unechoed_field_is_no_mismatch(engine, cloud, takes_over, reply, warned):
    node = NODE | {"name": "shared", "network_config": {"queue_count": 4}}
    maker = Engine(cloud, stack="other") if takes_over else engine.fork()
    cloud.modify(maker.up("TpuNode", "it", **node).id, reply)
    existing = identities(cloud)
    step = engine.up("TpuNode", "it", **node, **takes_over)
    assert ("no value for network_config.queue_count" in step.text) == warned
    engine.refresh()
    assert (engine.up("TpuNode", "it", **node).op, identities(cloud)) == ("same", existing)


def test_a_field_that_the_program_dropped_after_a_kill_is_no_moved_default(engine):
    engine.fork().up("TpuNode", "it", **NODE, network_config={"network": "ml"})
    assert "network_config.network" in failure(engine.up, "TpuNode", "it", **NODE)


def test_a_resume_sends_an_edit_that_google_never_echoes_and_goes_on(engine, cloud):
    made = engine.fork().up("TpuNode", "it", **NODE, description="training")
    cloud.modify(made.id, {"description": None})
    sleep = cloud.clock.sleep

    def forget_it_again(seconds):
        sleep(seconds)
        cloud.modify(made.id, {"description": None})

    cloud.scenario.durations, cloud.clock.sleep = Scenario.uniform(0.1).durations, forget_it_again
    assert "no value for description" in engine.up("TpuNode", "it", **NODE, description="training").text
