"""What preview says of edits to groups with standby, canary and stateful VMs."""

import pytest

from tests.compute.kit import H100

ERASED = [{"device_name": "persistent-disk-0", "delete_rule": "ON_PERMANENT_INSTANCE_DELETION"}]
KEPT = [{"device_name": "persistent-disk-0"}]


@pytest.mark.parametrize(
    ("before", "edit", "said", "unsaid"),
    [
        ({"target_stopped_size": 2}, {"target_stopped_size": None}, "deletes 2 VMs", "chip"),
        ({"target_stopped_size": 2}, {"target_size": 1}, "deletes 1 VM,", "16 running chips"),
        ({"stateful_disks": ERASED}, {"target_size": 1}, "erases 1 stateful disk", "may erase"),
        ({"stateful_disks": ERASED}, {"base_instance_name": "b"}, "erases 2 stateful disks", "stay behind"),
        ({"stateful_disks": KEPT}, {"base_instance_name": "b"}, "stay behind", "erase"),
        ({"stateful_disks": KEPT}, {"stateful_disks": None}, "no longer stateful", "deletes"),
    ],
)
def test_preview_names_what_goes(program, before, edit, said, unsaid):
    program.group(None, H100, target_size=2, **before)
    text = program.preview("group", **edit).text
    assert said in text
    assert unsaid not in text


def test_a_proactive_canary_may_replace_any_vm(program):
    main = program.parts(None, **H100)["instance_template"]
    program.group(None, H100, target_size=2, update_policy={"type": "PROACTIVE"})
    versions = [{"instance_template": main}, {"instance_template": "new", "target_size": {"fixed": 1}}]
    assert "may delete 2 VMs" in program.preview("group", instance_template=None, versions=versions).text
