"""A flex-start GPU slice gets its VMs all at once, through a resize request."""

import pytest

from tests.compute.kit import ZONE
from tests.support.engine import Failed

FLEX = {
    "zone": ZONE,
    "machine_type": "a3-ultragpu-8g",
    "vm_count": 4,
    "capacity": "flex-start",
    "max_run_duration": "4h",
}


def requests(cloud):
    return sorted(row.state for row in cloud.objects() if row.kind == "resize-request")


def test_it_starts_stops_and_starts_again_after_its_run(program, cloud):
    outputs = program.slice(**FLEX)["pod"].outputs
    assert (len(outputs["worker_ips"]), outputs["provisioning_model"]) == (4, "FLEX_START")
    assert requests(cloud) == ["SUCCEEDED"] and ("POST", "resize") not in program.changes()
    cloud.advance(5 * 3600)
    assert program.is_settled()
    assert program.slice(**FLEX, desired_state="stopped")["pod"].outputs["worker_ips"] == []
    assert len(program.slice(**FLEX)["pod"].outputs["worker_ips"]) == 4
    program.settle_and_destroy()


def test_it_holds_no_vm_until_all_fit_and_asks_only_once(program, cloud):
    cloud.set_capacity(ZONE, 24)
    program.engine.timeouts = {"create": 600}
    with pytest.raises(Failed, match="queued for all its VMs at once"):
        program.slice(**FLEX)
    assert program.engine.outputs("pod")["running_chips"] == 0
    cloud.set_capacity(ZONE, 32)
    assert len(program.slice(**FLEX)["pod"].outputs["worker_ips"]) == 4
    assert requests(cloud) == ["SUCCEEDED"]


@pytest.mark.parametrize(("edit", "size"), [({"desired_state": "stopped"}, 0), ({"vm_count": 3}, 3)])
def test_asking_for_fewer_cancels_the_queued_request(program, cloud, edit, size):
    cloud.set_capacity(ZONE, 24)
    assert program.slice(**FLEX, wait_until="queued")["pod"].outputs["worker_ips"] == []
    assert requests(cloud) == ["ACCEPTED"]
    assert len(program.slice(**FLEX | edit)["pod"].outputs["worker_ips"]) == size
    assert requests(cloud) == ["CANCELLED", *["SUCCEEDED"] * bool(size)]


def test_a_request_that_ended_without_vms_is_drift_and_is_made_again(program, cloud):
    cloud.stock_out(ZONE)
    program.slice(**FLEX, wait_until="queued")
    (request,) = (row.name for row in cloud.objects() if row.kind == "resize-request")
    cloud.remove(request)
    cloud.restock(ZONE)
    assert not program.is_settled()
    assert "run limit" not in program.engine.text
    assert len(program.slice(**FLEX)["pod"].outputs["worker_ips"]) == 4
