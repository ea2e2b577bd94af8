"""The same edits, made with gcloud and in a program. Every object is named "x"."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.peers.intents import (
    CLUSTER,
    CPU_FLAGS,
    CPUS,
    DISK,
    GROUP,
    LAB,
    NODE,
    QUEUE,
    SLICE,
    TPU_TEMPLATE,
    V6E,
    ZONE,
    flex_template,
    slice_parts,
    slurm,
)


@dataclass(frozen=True)
class Edit:
    kind: str
    variant: str
    arguments: dict
    command: str
    edit: dict
    drift: dict
    """What a refresh must change in the inputs after gcloud's edit: {dotted path: new value, or None}."""
    remains: tuple = ()
    """The fields in which the two requests differ, beside the mark and the request id."""
    needs: Callable = lambda engine: None

    def __str__(self):
        return f"{self.kind}-{self.variant}"


def two_templates(engine):
    slice_parts(engine)
    engine.up("InstanceTemplate", "next", name="next", **TPU_TEMPLATE, labels={"release": "2"})


IN_ZONE = f"x --zone={ZONE}"
LAB_UPDATE = f"{CLUSTER} update x --location=us-central1"
MORE = {"cpu": LAB["compute_resources"]["cpu"], "more": {"new_on_demand_instances": CPUS}}

EDITS = [
    Edit(
        "TpuNode",
        "fields",
        V6E | {"description": "old", "labels": {"a": "1", "b": "2"}, "metadata": {"k": "old"}, "tags": ["t"]},
        f"{NODE} update {IN_ZONE} --description=new --update-labels=a=3 --remove-labels=b "
        f"--update-metadata=k=new --add-tags=u --attach-disk=source={DISK},mode=read-only",
        {
            "description": "new",
            "labels": {"a": "3"},
            "metadata": {"k": "new"},
            "tags": ["t", "u"],
            "data_disks": [{"source_disk": "data", "mode": "READ_ONLY"}],
        },
        {
            "description": "new",
            "labels.a": "3",
            "labels.b": None,
            "metadata.k": "new",
            "tags.1": "u",
            "data_disks.0.source_disk": DISK,
            "data_disks.0.mode": "READ_ONLY",
        },
    ),
    Edit(
        "TpuNode",
        "stop",
        V6E | {"desired_state": "running"},
        f"{NODE} stop {IN_ZONE}",
        {"desired_state": "stopped"},
        {"desired_state": "stopped"},
    ),
    Edit(
        "TpuNode",
        "start",
        V6E | {"desired_state": "stopped"},
        f"{NODE} start {IN_ZONE}",
        {"desired_state": "running"},
        {"desired_state": "running"},
    ),
    Edit(
        "TpuQueuedResource",
        "its-node",
        V6E | {"labels": {"a": "1"}},
        f"{NODE} update {IN_ZONE} --update-labels=a=2",
        {"labels": {"a": "2"}},
        {"labels.a": "2"},
    ),
    Edit(
        "InstanceGroup",
        "stop",
        SLICE | {"target_size": 4},
        f"{GROUP} resize {IN_ZONE} --size=0",
        {"desired_state": "stopped"},
        {"target_size": 0},
        needs=slice_parts,
    ),
    Edit(
        "InstanceGroup",
        "template",
        SLICE,
        f"{GROUP} set-instance-template {IN_ZONE} --template=next",
        {"instance_template": "next"},
        {"instance_template": "projects/demo/global/instanceTemplates/next"},
        remains=("instanceTemplate",),
        needs=two_templates,
    ),
    Edit(
        "InstanceGroup",
        "description",
        {"zone": ZONE, "instance_template": "t", "description": "old"},
        f"{GROUP} update {IN_ZONE} --description=new",
        {"description": "new"},
        {"description": "new"},
        needs=flex_template,
    ),
    Edit(
        "Cluster",
        "counts",
        LAB | {"labels": {"a": "1"}},
        f"{LAB_UPDATE} --description=new --remove-labels=a --update-slurm-node-sets=id=cpu,staticNodeCount=3",
        {"description": "new", "labels": {}} | slurm(node_sets={"cpu": {"static_node_count": 3}}),
        {
            "description": "new",
            "labels.a": None,
            "slurm.node_sets.0.static_node_count": 3,
        },
    ),
    Edit(
        "Cluster",
        "login-count",
        LAB,
        f"{LAB_UPDATE} --update-slurm-login-node=count=2",
        slurm({"count": 2}),
        {"slurm.login_nodes.count": 2},
        remains=("?updateMask",),
    ),
    Edit(
        "Cluster",
        "compute-resource",
        LAB,
        f"{LAB_UPDATE} --add-on-demand-instances=id=more,{CPU_FLAGS}",
        {"compute_resources": MORE},
        {},
    ),
]

# The deletes that take options. The commands that `orphans` prints cover the others.
DELETES = {
    "TpuQueuedResource": f"{QUEUE} delete {IN_ZONE} --force",
    "InstanceGroup": f"{GROUP} delete {IN_ZONE}",
}
