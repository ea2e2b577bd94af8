"""Import and explicit providers, through the real CLI."""

import json

import pytest

from pulumi_hypercompute.emulator import Scenario
from pulumi_hypercompute.engine.unimportable import INSTEAD_OF_IMPORT
from tests.support.checks import is_write
from tests.support.engine import Engine
from tests.support.importing import by_hand
from tests.support.samples import all_samples

pytestmark = pytest.mark.cli
NATIVE = {"hypercompute:host": "native"}
TOKEN = "hunter2-hunter2"
DISK = {"source_image": "debian-12", "disk_size_gb": 50, "interface": "NVME", "architecture": "X86_64"}
MORE = {
    "TpuNode": {
        "capacity": "spot",
        "metadata": {"token": TOKEN, "startup-script": 'cd "${HOME}"\necho é\n'},
        "network_config": {"enable_external_ips": True},
        "service_account": {"email": "tpu@demo.iam.gserviceaccount.com"},
    },
    "InstanceTemplate": {
        "machine_type": "n2-standard-8",
        "disks": [DISK, {"disk_size_gb": 10}],
        "network_interfaces": [{"access_configs": [{}]}],
        "labels": {"cost_center": "a"},
    },
}


def test_the_printed_program_of_every_kind_runs_as_it_is(hypercompute_stack, start_cloud):
    cloud, found = start_cloud(Scenario.instant()), {}
    with by_hand():
        for sample in (each for each in all_samples() if each.kind not in INSTEAD_OF_IMPORT):
            maker = Engine(cloud, str(sample))
            arguments = sample.arguments | sample.needs(maker) | MORE.get(sample.kind, {})
            found[sample.kind] = maker.up(sample.kind, "made", **arguments).id
        spare = maker.up(
            "TpuNode", "spare", zone="us-east5-b", accelerator_type="v6e-4", metadata={"k": TOKEN}
        )
    stack, sent = hypercompute_stack(emulator=cloud, config=NATIVE), len(cloud.requests)
    listed = [
        {"type": f"hypercompute:index:{kind}", "name": kind.lower(), "id": found[kind]} for kind in found
    ]
    (stack.folder / "import.json").write_text(json.dumps({"resources": listed}))

    result = stack.run("import", "--yes", "--skip-preview", "--file=import.json", "--out=__main__.py")
    assert result.changes["import"] == 7
    assert "warning" not in result.text
    assert TOKEN not in json.dumps(stack.state())
    printed = (stack.folder / "__main__.py").read_text("utf-8")
    assert stack.preview("--expect-no-changes").changes == {}

    stack.write(f"""{printed}
hypercompute.TpuNode(
    "spare", zone="us-east5-b", accelerator_type="v6e-4", metadata={{"k": pulumi.Output.secret("{TOKEN}")}},
    opts=pulumi.ResourceOptions(import_="{spare.id}"),
)""")
    assert stack.up("--refresh").changes == {"import": 1}
    assert TOKEN not in json.dumps(stack.state())
    assert not [each for each in cloud.requests[sent:] if is_write(each)]


PROVIDERS = """
import pulumi
import pulumi_hypercompute as hc

config = pulumi.Config()
lab = hc.Provider(
    "lab", project="lab", zone=pulumi.Output.from_input("us-east5-b"), access_token=config.require("token"),
    default_labels={"team": "a"}, user_project_override=True,
)
node = hc.TpuNode("node", accelerator_type="v6e-4", opts=pulumi.ResourceOptions(provider=lab))
moved = hc.Provider("home", project="demo", zone="us-east1-d") if config.get("moved") else None
hc.TpuNode("home", accelerator_type="v6e-4", opts=pulumi.ResourceOptions(provider=moved))
hc.AcceleratorSlice("pod", accelerator_type="v6e-16", opts=pulumi.ResourceOptions(providers=[lab]))
after = pulumi.InvokeOutputOptions(provider=lab, depends_on=[node])
pulumi.export("chips", hc.get_node_output(node.name, opts=after).chips)
pulumi.export("type", hc.get_accelerator_type("v6e-4", opts=pulumi.InvokeOptions(provider=lab)).id)
"""


def test_a_provider_serves_resources_components_and_lookups(hypercompute_stack, hypercompute_emulator):
    cloud = hypercompute_emulator
    stack = hypercompute_stack(PROVIDERS, config=NATIVE | {"token": TOKEN, "gcp:zone": "us-east1-d"})
    stack.up()
    names = sorted(row.name for row in cloud.objects())
    assert [name.split("/")[1] for name in names] == ["demo", *["lab"] * 4]
    assert ["us-east5" in name for name in names] == [False, *[True] * 4]
    assert stack.outputs() == {"chips": 4, "type": "projects/lab/locations/us-east5-b/acceleratorTypes/v6e-4"}
    assert TOKEN not in json.dumps(stack.state())

    stack.set_config("token", "another-token")
    assert stack.up().changes == {"update": 1}  # The provider alone.
    sent = len(cloud.requests)

    stack.set_config("moved", "yes")
    moved = stack.up(check=False)
    assert moved.changes == {"create": 1}
    assert moved.returncode == 0 or "only because it has another provider" in moved.text  # By the CLI's age.
    assert not [each for each in cloud.requests[sent:] if is_write(each)]
    assert sorted(row.name for row in cloud.objects()) == names
