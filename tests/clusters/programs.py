"""Cluster programs as plain arguments, and what the tests look at in the emulator."""

import copy

ZONE = "us-central1-b"
NAME = "projects/demo/locations/us-central1/clusters/lab"
GPU = {"zone": ZONE, "machine_type": "a4-highgpu-8g"}
CPU = {"zone": ZONE, "machine_type": "n2-standard-8"}
HOME = {"id": "home", "local_mount": "/home"}
KINDS = {
    "on-demand": {"new_on_demand_instances": CPU},
    "spot": {"new_spot_instances": GPU},
    "reserved": {"new_reserved_instances": {"reservation": "a4-block"}},
    "flex-start": {"new_flex_start_instances": GPU | {"max_duration": "1d"}},
}
NEW_HOME = {
    "new_filestore": {
        "filestore": "lab-home",
        "tier": "ZONAL",
        "file_shares": [{"file_share": "home", "capacity_gb": 1024}],
    }
}
LAB = {
    "name": "lab",
    "region": "us-central1",
    "network_resources": {"net": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    "storage_resources": {"home": {"existing_filestore": {"filestore": "ml-home"}}},
    "compute_resources": {"gpu": KINDS["spot"], "cpu": KINDS["on-demand"]},
    "slurm": {
        "login_nodes": {"count": 1, **CPU, "storage_configs": [HOME]},
        "node_sets": [
            {"id": "gpu", "compute_id": "gpu", "static_node_count": 4},
            {"id": "cpu", "compute_id": "cpu", "static_node_count": 2},
        ],
        "partitions": [
            {"id": "train", "node_set_ids": ["gpu"]},
            {"id": "all", "node_set_ids": ["gpu", "cpu"]},
        ],
        "default_partition": "train",
    },
}
GPU_SET, LOGIN = "slurm.node_sets.0", "slurm.login_nodes"


def edit(program, edits):
    """A copy with each dotted path set, or removed if its value is None."""
    program = _unshared(program)
    for path, value in edits.items():
        *above, key = (int(part) if part.isdigit() else part for part in path.split("."))
        holder = program
        for part in above:
            holder = holder[part]
        if value is None:
            del holder[key]
        else:
            holder[key] = _unshared(value)
    return program


def _unshared(value):
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else copy.copy(value)


def lab(edits=None):
    return edit(LAB, edits or {})


def pool(**arguments):
    return {"cluster": NAME, "config": KINDS["spot"], "node_set": {"static_node_count": 1}} | arguments


def up(engine, program):
    return engine.up("Cluster", "lab", **program)


def preview(engine, program):
    return engine.preview("Cluster", "lab", **program)


def assert_settled(engine, program, kind="Cluster", name="lab"):
    """No change is planned, before a refresh or after it."""
    assert engine.preview(kind, name, **program).op == "same"
    inputs = engine.state[name].inputs
    engine.refresh()
    assert engine.state[name].inputs == inputs
    assert engine.preview(kind, name, **program).op == "same"


def slurm(cloud):
    return cloud.get(NAME)["orchestrator"]["slurm"]


def node_sets(cloud):
    return {each["id"]: each for each in slurm(cloud).get("nodeSets", [])}


def partitions(cloud):
    return {each["id"]: each["nodeSetIds"] for each in slurm(cloud).get("partitions", [])}


def by_hand(cloud, **fields):
    cloud.modify(NAME, {"orchestrator": {"slurm": fields}})
