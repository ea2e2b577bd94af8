"""Under "ABANDON", edits of a slice leave no template that nothing uses."""

import pytest

from tests.compute.kit import ZONE

POD = {"zone": ZONE, "accelerator_type": "v6e-16", "deletion_policy": "ABANDON"}


@pytest.fixture
def in_a_slice(engine, monkeypatch):
    """Tells the provider, as the real component does, that its resources are a slice's."""
    registered = engine._registered

    def under_the_slice(*arguments):
        props = registered(*arguments)
        props["__hc"]["place"] = "hypercompute:index:AcceleratorSlice$" + props["__hc"]["place"]
        return props

    monkeypatch.setattr(engine, "_registered", under_the_slice)


def templates(cloud):
    return {row.name for row in cloud.objects() if row.kind == "template"}


def test_only_the_templates_of_the_group_and_of_its_vms_stay(program, cloud, in_a_slice):
    def edit(script, **more):
        return program.slice(**POD, startup_script=script, **more)["pod-template"].id

    first, _, third = edit("one"), edit("two"), edit("three")
    assert "unless a group or VM uses it" in program.engine.text
    assert templates(cloud) == {first, third}
    last = edit("four", desired_state="stopped")
    assert templates(cloud) == {last}
    program.engine.destroy()
    assert sorted(row.kind for row in cloud.objects()) == ["group", "policy", "template"]


def test_a_template_on_its_own_is_left_as_it_is(program, cloud):
    made = {"machine_type": "ct6e-standard-4t", "deletion_policy": "ABANDON"}
    ids = {program.up("InstanceTemplate", "my-template", **made, tags=[tag]).id for tag in "ab"}
    assert templates(cloud) == ids and len(ids) == 2
