"""What a refresh says about nodes that do not run."""

from pulumi_hypercompute.emulator import Fault
from tests.clusters.programs import KINDS, NAME, ZONE, lab, pool, up


def test_a_refresh_warns_of_missing_nodes_with_both_numbers(engine, cloud):
    up(engine, lab({"compute_resources.gpu": KINDS["reserved"]}))
    up(engine, lab())  # The node set now has its alias as its id.
    engine.up("ComputeResource", "more", **pool())
    cloud.preempt(NAME)
    cloud.stock_out(ZONE)
    cloud.advance(120)
    engine.refresh()
    assert "The cluster has 2 of 6 static nodes running" in engine.text
    assert "The compute resource has 0 of 1 static node running" in engine.text
    cloud.restock(ZONE)
    engine.refresh()
    assert "running" not in engine.text


def test_without_the_list_of_nodes_a_refresh_counts_login_nodes(engine, cloud):
    up(engine, lab({"slurm.login_nodes.count": 0}))
    cloud.modify(NAME, {"orchestrator": {"slurm": {"loginNodes": {"count": "2"}}}})
    cloud.inject(Fault("permission", path="/nodes$", times=None))
    engine.refresh()
    engine.refresh()
    assert "The cluster has 0 of 2 login nodes running" in engine.text
