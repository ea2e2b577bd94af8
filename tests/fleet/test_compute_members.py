"""Fleets of Compute Engine slices."""

from collections import Counter

import pytest

from pulumi_hypercompute.emulator import Scenario
from tests.fleet.kit import A, B, Extremes, ids, members, option, preview, running, spot, up, zones
from tests.support.checks import failure
from tests.support.engine import Engine

A2 = "us-east5-a"
TPU7X = {"accelerator_type": "tpu7x-16"}
GPUS = {"accelerator_type": None, "machine_type": "a3-highgpu-8g", "vm_count": 2}


def kinds(cloud):
    return Counter(row.kind for row in cloud.objects())


@pytest.mark.parametrize(("shape", "chips"), [(TPU7X, 8), (GPUS, 16)], ids=["tpu7x", "a3"])
def test_members_share_a_template_and_a_policy_and_all_of_it_goes(engine, cloud, shape, chips):
    arguments = {"spread": True, **shape}
    outputs = up(engine, 3, spot(A, A2), **arguments).outputs
    assert kinds(cloud) == {"group": 3, "template": 1, "policy": 1}
    assert (outputs["ready"], outputs["chips"], list(map(len, outputs["worker_ips"]))) == (
        3,
        3 * chips,
        [2] * 3,
    )
    engine.refresh()
    assert preview(engine, 3, spot(A, A2), **arguments).op == "same"
    up(engine, 4, spot(A, A2), **arguments)
    assert kinds(cloud) == {"group": 4, "template": 1, "policy": 1}
    engine.destroy()
    assert cloud.objects() == []


@pytest.mark.parametrize("shape", [TPU7X, GPUS], ids=["tpu7x", "a3"])
@pytest.mark.parametrize("zone", [{"stocked_out": True}, {"quota": 0}], ids=str)
def test_a_group_that_gets_nothing_is_deleted_before_the_next_zone_is_asked(start_cloud, zone, shape):
    cloud = start_cloud(Scenario(zones={A: zone}))
    seen = Extremes(cloud)
    up(Engine(cloud), 2, **shape)
    assert (zones(cloud), seen.most, kinds(cloud)["template"]) == ({B: 2}, 2, 1)


@pytest.mark.parametrize("shape", [TPU7X, GPUS], ids=["tpu7x", "a3"])
def test_a_flex_start_group_waits_and_is_renewed_when_its_run_ends(engine, cloud, shape):
    arguments, flex = {"min_ready": 0, **shape}, option("flex-start", A, max_run_duration="1h")
    cloud.stock_out(A)
    assert [each["state"] for each in up(engine, 1, flex, **arguments).outputs["members"]] == ["QUEUED"]
    cloud.restock(A)
    cloud.advance(60)
    engine.refresh()
    assert engine.outputs("train")["ready"] == 1
    cloud.advance(3700)
    engine.refresh()
    assert up(engine, 1, flex, **shape).outputs["ready"] == 1 and len(members(cloud)) == 1


def test_a_failed_slice_is_replaced(engine, cloud):
    up(engine, 2, **TPU7X)
    failed = members(cloud)[0]
    cloud.fail_slice(failed.name)
    engine.refresh()
    assert up(engine, 2, **TPU7X).outputs["ready"] == 2 and failed.id not in ids(cloud)


def test_a_script_rolls_and_a_label_only_makes_a_new_template(engine, cloud):
    arguments = {"max_surge": 1, **TPU7X}
    up(engine, 2, startup_script="old", **arguments)
    before = ids(cloud)
    assert "running chip" not in up(engine, 2, startup_script="old", labels={"a": "1"}, **arguments).text
    (template,) = (cloud.get(row.name) for row in cloud.objects() if row.kind == "template")
    assert (ids(cloud), template["properties"]["labels"]) == (before, {"a": "1"})
    seen = Extremes(cloud)
    up(engine, 2, startup_script="new", **arguments)
    assert not before & ids(cloud) and (seen.fewest, seen.most, kinds(cloud)["template"]) == (2, 3, 1)


def test_a_vm_error_that_no_zone_cures_fails_at_once(start_cloud):
    cloud = start_cloud(
        Scenario(vm_errors=[{"group": "train", "code": "PERMISSIONS_ERROR", "message": "No account."}])
    )
    engine = Engine(cloud)
    assert "No account." in failure(up, engine, 1, **TPU7X)
    assert zones(cloud) == {A: 1}
    engine.destroy()
    assert cloud.objects() == []


def test_a_fleet_rolls_from_one_api_to_the_other_and_back(engine, cloud):
    up(engine, 2, max_surge=1)
    up(engine, 2, max_surge=1, api="compute")
    assert [row.kind for row in running(cloud)] == ["group"] * 2
    up(engine, 2, max_surge=1)
    assert kinds(cloud) == {"node": 2}
