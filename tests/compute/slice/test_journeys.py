"""AcceleratorSlice through the real Pulumi CLI."""

import json

import pytest

pytestmark = pytest.mark.cli

SECRET = "hunter2-token-9f8e7d"
PROGRAM = """
    import pulumi
    import pulumi_hypercompute as hc

    config = pulumi.Config()
    pod = hc.AcceleratorSlice(
        "pod",
        zone="us-central1-c",
        accelerator_type=config.get("type", "tpu7x-16"),
        startup_script=pulumi.Output.secret("login " + config.require("token")),
        labels={"team": config.get("team", "vision")},
        opts=pulumi.ResourceOptions(protect=config.get_bool("protect")),
    )
    # Any edit of this one would replace it.
    dependent = hc.WorkloadPolicy(
        "dependent",
        region=pod.region,
        description=pulumi.Output.format("{} {} {} {}", pod.id, pod.name, pod.zone, pod.capacity),
    )
    pulumi.export("workers", pod.worker_ips)
    pulumi.export("chips", pod.chips)
    pulumi.export("dependent", dependent.id)
"""


def names(emulator, kind):
    return [row.name for row in emulator.objects() if row.kind == kind]


def test_a_script_repoints_a_slice_and_a_shape_replaces_it(hypercompute_stack, hypercompute_emulator):
    cloud = hypercompute_emulator
    stack = hypercompute_stack(
        PROGRAM.replace('config.require("token")', repr(SECRET)), config={"protect": True}
    )
    said = [stack.up("--diff").text]
    workers, (first,) = stack.outputs()["workers"], names(cloud, "template")
    (group,) = names(cloud, "group")
    assert len(workers) == 2
    assert cloud.get(stack.outputs()["dependent"])["description"].startswith(
        f"{group} {group.rpartition('/')[2]} us-central1-c on-demand\n"
    )

    stack.write(PROGRAM.replace('config.require("token")', repr(f"{SECRET}-2")))
    stack.set_config("team", "speech")
    edit = stack.run("up", "--yes", "--diff")
    said.append(edit.text)
    preview = edit.text.partition("Updating (dev)")[0]
    assert "Running VMs are left alone" in preview
    assert "~ 1 to update" in preview
    assert "+-1 to replace" in preview
    assert edit.changes == {"update": 1, "replace": 1}
    (second,) = names(cloud, "template")
    assert second != first
    assert cloud.get(group)["instanceTemplate"].endswith(second)
    assert cloud.get(second)["properties"]["metadata"]["items"][0]["value"] == f"login {SECRET}-2"
    assert stack.outputs()["workers"] == workers

    stack.run("state", "unprotect", "--all", "--yes")
    stack.set_config("protect", None)
    stack.set_config("type", "tpu7x-32")
    said.append(stack.up("--refresh").text)
    assert 'topology: "2x2x2" => "2x2x4"' in said[-1]
    assert "releases 8 running chips; they may not come back" in said[-1]
    assert (stack.outputs()["chips"], len(stack.outputs()["workers"])) == (16, 4)
    assert sorted(row.kind for row in cloud.objects()) == ["group", "policy", "policy", "template"]
    assert {sent.status for sent in cloud.requests} == {200, 404}
    assert SECRET not in "".join(said) + json.dumps(stack.state())


def test_a_slices_faults_come_as_one_message(hypercompute_stack):
    result = hypercompute_stack(
        """
        import pulumi
        import pulumi_hypercompute as hc

        late = pulumi.Output.from_input("v6e-16")
        hc.AcceleratorSlice("pod", accelerator_type=late, zone="us-east5", spot=True)
        """
    ).preview(check=False)
    assert result.returncode
    assert "Traceback" not in result.text
    for fault in (
        "give a plain string, not an Output",
        'zone = "us-east5": that is a region',
        'capacity="spot"',
    ):
        assert fault in result.text


def test_the_first_preview_of_three_resources_refuses_a_size_that_does_not_fit(
    hypercompute_stack, hypercompute_emulator
):
    result = hypercompute_stack(
        """
        import pulumi_hypercompute as hc

        hc.InstanceGroup(
            "group",
            instance_template=hc.InstanceTemplate("t", machine_type="ct6e-standard-4t").self_link,
            resource_policies={"workload_policy": hc.WorkloadPolicy("p", accelerator_topology="4x4").id},
            target_size=3,
        )
        """,
        config={"gcp:zone": "us-east5-b"},
    ).preview(check=False)
    assert result.returncode
    assert "target_size = 3: a 4x4 topology of ct6e-standard-4t has 4 hosts" in result.text
    assert hypercompute_emulator.requests == []
