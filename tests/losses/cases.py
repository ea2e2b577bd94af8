"""Programs and edits for the properties. A kind that has no case here is walked by its samples."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.clusters import programs as clusters
from tests.compute.kit import FLEX, H100
from tests.support.engine import Engine
from tests.support.samples import all_samples

ZONE, OTHER_ZONE = "us-east5-b", "us-east5-a"


@dataclass(frozen=True)
class Case:
    kind: str
    variant: str
    setup: Callable
    """Creates what it depends on, and returns its arguments and a list of edits. None drops an argument."""
    events: list = field(default_factory=list)
    """What may happen to the resource between two runs, as functions of the emulator and its id."""

    def __str__(self):
        return f"{self.kind}-{self.variant}"


class WithOptions(Engine):
    """Sends resource options as the program does."""

    def __init__(self, cloud, **options):
        super().__init__(cloud)
        self.options = options

    def _registered(self, *args):
        props = super()._registered(*args)
        return props | {"__hc": props["__hc"] | self.options}


def options(**choices):
    return [{name: value} for name, values in choices.items() for value in values]


def preempt(cloud, resource_id):
    cloud.preempt(resource_id)
    cloud.advance(60)


def serve(cloud, _):
    """Ends the stockout for long enough to serve what waits."""
    for change in (cloud.restock, cloud.stock_out):
        for zone in (ZONE, OTHER_ZONE):
            change(zone)
        cloud.advance(60)


def stocked_out(setup):
    def queued(engine):
        for zone in (ZONE, OTHER_ZONE):
            engine.emulator.stock_out(zone)
        arguments, edits = setup(engine)
        return arguments | {"wait_until": "queued"}, edits

    return queued


def disk(name, mode="READ_ONLY"):
    return {"source_disk": name, "mode": mode}


NODE = {
    "zone": ZONE,
    "accelerator_type": "v6e-8",
    "tags": ["ssh", "web"],
    "data_disks": [disk("one"), disk("two")],
    "network_config": {"enable_external_ips": True},
}
NODE_EDITS = options(
    accelerator_type=["v6e-4", "v6e-8"],
    tags=[None, ["ssh"], ["web", "db"], NODE["tags"]],
    data_disks=[None, [disk("one", "READ_WRITE")], [disk("two"), disk("three")], NODE["data_disks"]],
    network_config=[None, NODE["network_config"], {"enable_external_ips": True, "network": "ml"}],
    labels=[{"team": "a"}, None],
    capacity=[None, "spot"],
)


def node(_):
    return NODE, [
        *NODE_EDITS,
        *options(desired_state=["stopped", "stopped", "running", None], deletion_policy=["ABANDON", None]),
        {"zone": OTHER_ZONE, "zones": None, "by_zone": None},
        {"zone": None, "zones": [OTHER_ZONE, ZONE], "by_zone": {ZONE: {"data_disks": [disk("one")]}}},
        {"zone": ZONE, "zones": None, "by_zone": None},
        {"network_config": None, "network_configs": [{"enable_external_ips": False}]},
        {"network_config": NODE["network_config"], "network_configs": None},
    ]


def queued_resource(_):
    return NODE | {"data_disks": None}, [
        *(edit for edit in NODE_EDITS if "data_disks" not in edit),
        *options(node_count=[2, None], valid_until=["2d", None], node_id=["other", None]),
    ]


def templates(engine, **arguments):
    return [
        engine.up("InstanceTemplate", f"template-{name}", **arguments, labels={"v": name}).id for name in "ab"
    ]


def group(engine):
    ids = templates(engine, **H100)
    policies = [{"type": "PROACTIVE"}, {"type": "PROACTIVE"}, {"type": "OPPORTUNISTIC"}, None]
    return {"zone": ZONE, "instance_template": ids[0], "target_size": 3}, options(
        target_size=[0, 1, 2, 3, 4],
        desired_state=["stopped", "running", None],
        instance_template=ids * 2,
        update_policy=policies,
        all_instances_config=[{"labels": {"v": "1"}}, None],
        zone=[ZONE, OTHER_ZONE],
        machine_type=[H100["machine_type"], None],
    )


def mixed_group(engine):
    ids = templates(engine, **H100)
    canary = [{"instance_template": ids[0]}, {"instance_template": ids[1], "target_size": {"fixed": 1}}]
    arguments = {"zone": ZONE, "instance_template": ids[0], "target_size": 3, "target_stopped_size": 1}
    return arguments, [
        *options(target_size=[1, 3], target_stopped_size=[None, 2], target_suspended_size=[None, 1]),
        *options(update_policy=[{"type": "PROACTIVE"}, None], desired_state=["stopped", None]),
        {"instance_template": None, "versions": canary},
        *({"instance_template": each, "versions": None} for each in ids),
        {"instance_template": None, "versions": canary[:1]},
    ]


def stateful_group(engine):
    ids = templates(engine, **H100)
    disks = [{"device_name": "persistent-disk-0", "delete_rule": "ON_PERMANENT_INSTANCE_DELETION"}]
    arguments = {"zone": ZONE, "instance_template": ids[0], "target_size": 2, "stateful_disks": disks}
    return arguments, options(target_size=[0, 1, 3], zone=[ZONE, OTHER_ZONE], instance_template=ids)


def tpu_slice(engine):
    ids = templates(engine, machine_type="ct6e-standard-4t")

    def shaped(topology):
        policy = engine.up("WorkloadPolicy", f"p{topology}", region="us-east5", accelerator_topology=topology)
        return {"topology": topology, "resource_policies": {"workload_policy": policy.id}}

    shapes = [shaped("2x4"), shaped("4x4")]
    arguments = {"zone": ZONE, "instance_template": ids[0], "machine_type": "ct6e-standard-4t", **shapes[0]}
    return arguments, shapes + options(
        desired_state=["stopped", "running", None], instance_template=ids, capacity=["on-demand", None]
    )


def flex_group(engine):
    template = engine.up("InstanceTemplate", "template", **FLEX)
    return {"zone": ZONE, "instance_template": template.id}


def resize_request(engine):
    made = engine.up("InstanceGroup", "group", **flex_group(engine))
    return {"instance_group_manager": made.id, "resize_by": 1}, options(
        resize_by=[1, 2], requested_run_duration=[{"seconds": 3600}, None]
    )


def cluster(_):
    scratch = {"new_bucket": {"bucket": "scratch-data", "storage_class": "STANDARD"}}
    lab = clusters.lab({"storage_resources.scratch": scratch, "allow_data_loss": True})
    only_gpu = {"slurm.node_sets.1": None, "slurm.partitions.1": None}
    edits = [
        {"slurm.node_sets.0.static_node_count": 1},
        {"slurm.node_sets.1.static_node_count": 3},
        {"slurm.node_sets.1.compute_id": "gpu"},
        {"slurm.partitions.1.id": "other"},
        only_gpu,
        {"compute_resources.gpu": {"new_on_demand_instances": clusters.GPU}},
        {"storage_resources.scratch": None},
        {"network_resources.net.existing_network.subnetwork": "other"},
    ]
    edited = [clusters.edit(lab, edit) for edit in edits]
    changed = [{name: value for name, value in each.items() if value != lab[name]} for each in edited]
    return lab, [
        *changed,
        *({name: lab[name]} for name in ("slurm", "compute_resources", "storage_resources")),
    ]


def pool(engine):
    clusters.up(engine, clusters.lab())
    return clusters.pool(node_set={"static_node_count": 3}), options(
        node_set=[
            None,
            {"static_node_count": 1},
            {"static_node_count": 3},
            {"static_node_count": 2, "id": "b"},
        ],
        config=[clusters.KINDS["spot"], clusters.KINDS["on-demand"]],
        partition=["train", "own", None],
        name=["one", "two"],
    )


def from_sample(sample):
    def setup(engine):
        arguments = sample.arguments | sample.needs(engine)
        edits = [edit for edit in (sample.update, sample.replace) if edit]
        return arguments, [*edits, *({name: arguments.get(name) for name in edit} for edit in edits)]

    return Case(sample.kind, f"sample-{sample.variant}".rstrip("-"), setup)


CASES = [
    Case("TpuNode", "running", node, [preempt]),
    Case("TpuQueuedResource", "running", queued_resource, [preempt]),
    Case("TpuQueuedResource", "queued", stocked_out(queued_resource), [serve]),
    Case("InstanceGroup", "running", group),
    Case("InstanceGroup", "queued", stocked_out(group), [serve]),
    Case("InstanceGroup", "mixed", mixed_group),
    Case("InstanceGroup", "stateful", stateful_group),
    Case("InstanceGroup", "slice", tpu_slice, [lambda cloud, name: cloud.fail_slice(name)]),
    Case("ResizeRequest", "queued", stocked_out(resize_request), [serve]),
    Case("Cluster", "running", cluster),
    Case("ComputeResource", "running", pool),
]
SAMPLE_CASES = [
    from_sample(sample) for sample in all_samples() if all(sample.kind != case.kind for case in CASES)
]
