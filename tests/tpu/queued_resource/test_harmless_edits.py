"""Edits and retries that must cost a request neither its chips, its place, nor a second run."""

import pytest

from tests.support.engine import Failed

KIND, REQUEST = "TpuQueuedResource", {"zone": "us-east5-b", "accelerator_type": "v6e-8"}


@pytest.mark.parametrize(
    ("arguments", "default"),
    [
        ({"capacity": "flex-start"}, {"max_run_duration": "7d"}),
        ({"wait_until": "queued"}, {"network_config": {"network": "default"}}),
    ],
)
def test_writing_out_a_default_replaces_nothing(engine, arguments, default):
    engine.up(KIND, "it", **REQUEST | arguments)
    assert engine.preview(KIND, "it", **REQUEST | arguments | default).op != "replace"


def test_a_replacement_that_google_would_refuse_deletes_nothing(engine):
    engine.up(KIND, "it", **REQUEST)
    with pytest.raises(Failed, match="has passed, so Google would refuse"):
        engine.preview(KIND, "it", **REQUEST, valid_until="2020-01-01T00:00:00Z", node_count=2)


def test_an_ended_run_that_the_state_never_saw_is_not_paid_for_again(engine, cloud):
    run = REQUEST | {"capacity": "flex-start", "max_run_duration": "1h"}
    engine.fork().up(KIND, "it", **run)
    cloud.advance(9000)
    with pytest.raises(Failed, match="renew=True"):
        engine.up(KIND, "it", **run)
    assert engine.up(KIND, "it", **run, renew=True).outputs["state"] == "ACTIVE"
