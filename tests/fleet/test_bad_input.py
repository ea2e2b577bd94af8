"""What preview refuses or warns about, before any call."""

import json

import pytest

from tests.fleet.kit import A, B, option, preview, spot, up
from tests.support.checks import failure
from tests.support.engine import Engine


@pytest.mark.parametrize(
    ("size", "options", "more", "message"),
    [
        (10_001, [], {}, "size = 10001: give a number from 0 to 10000"),
        (2, [], {"min_ready": 3}, "min_ready = 3: give at most size"),
        (4, [spot(A, max_slices=1), spot(B, max_slices=2)], {}, "add up to 3, and min_ready is 4"),
        (3, [spot(A, max_slices=1), spot(B, max_slices=2)], {"within": "zone"}, "add up to 2 in one zone"),
        (2, [], {"data_disks": [{"source_disk": "d"}]}, 'data_disks = "d": 2 members cannot all write'),
        (2, [], {"by_zone": {A: {"data_disks": [{"source_disk": "d"}]}}}, "cannot all write"),
        (1, [], {"by_zone": {"us-west4-a": {}}}, "no option has this zone"),
        (1, [spot()], {}, "options.0.zones: give at least one"),
        (1, [spot(A), spot(A)], {}, "listed twice"),
        (1, [spot("us-east5")], {}, "that is a region"),
        (1, [option("spto", A)], {}, 'did you mean "spot"?'),
        (1, [spot(A, reservation="r")], {}, 'options.0.reservation = "r"'),
        (1, [spot(A, max_run_duration="1h")], {}, 'options.0.max_run_duration = "1h"'),
        (1, [], {"accelerator_type": "v6e-12"}, 'accelerator_type = "v6e-12"'),
        (1, [], {"accelerator_type": None}, "accelerator_type: give a type"),
        (
            1,
            [],
            {"source_image": "x"},
            'source_image: members of the TPU API have no such argument; drop it, or set api="compute"',
        ),
        (
            1,
            [],
            {"api": "compute", "runtime_version": "x"},
            "runtime_version: members of the Compute Engine API",
        ),
        (1, [], {"zones": [A]}, "say options="),
        (1, [], {"startup_script": "a", "metadata": {"startup-script": "b"}}, "keep only one"),
    ],
)
def test_what_cannot_work_is_refused_once(engine, cloud, size, options, more, message):
    assert failure(preview, engine, size, *options, **more).count(message) == 1
    assert cloud.requests == []


@pytest.mark.parametrize(
    ("options", "more", "warning"),
    [
        ([spot(A), option("on-demand", A)], {}, "move_back_after: members that fall back from spot"),
        ([], {"max_unavailable": 1}, "set min_ready=3"),
        ([spot(A, max_slices=3)], {"min_ready": 1}, "never reaches its size"),
    ],
)
def test_what_is_probably_a_mistake_gets_a_warning(engine, options, more, warning):
    assert warning in preview(engine, 4, *options, **more).text


def test_the_largest_fleet_is_previewed_as_counts(engine):
    text = preview(engine, 10_000).text
    assert "10000 slots: ask for spot" in text and len(text) < 1000


@pytest.mark.parametrize("api", ["tpu", "compute"])
def test_nothing_in_the_cloud_but_the_script_itself_depends_on_the_script(start_cloud, api):
    def traces(script):
        cloud = start_cloud()
        engine = Engine(cloud)
        engine.secrets = ["startup_script"]
        up(engine, 1, api=api, startup_script=script)
        bodies = [cloud.get(row.name) for row in cloud.objects()]
        labels = [{k: v for k, v in body.get("labels", {}).items() if "nonce" not in k} for body in bodies]
        assert script in json.dumps(bodies)
        return [row.name for row in cloud.objects()], labels, engine.outputs("train")["__hc"]["held"]

    assert traces("token=first") == traces("token=second")
