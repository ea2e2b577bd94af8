"""What we send, against Google's discovery document and Google's own client."""

import importlib

import pytest
from google.auth.credentials import AnonymousCredentials

from pulumi_hypercompute.emulator import Fault
from tests.clusters.programs import (
    CPU,
    GPU,
    GPU_SET,
    HOME,
    KINDS,
    LOGIN,
    NAME,
    ZONE,
    assert_settled,
    edit,
    lab,
    pool,
    preview,
    slurm,
    up,
)
from tests.support.checks import writes
from tests.support.discovery import schema
from tests.support.engine import Failed

OBSERVED = {
    "uid",
    "createTime",
    "reconciling",
    "networkResources.network",
    "storageResources.filestore",
    "storageResources.lustre",
    "storageResources.bucket",
    "orchestrator.slurm.loginNodes.instances",
}
LEFT_OUT = {
    "name": "it is the resource's id, which goes in the URL",
    "updateTime": "it moves whenever another writer adds a pool, so every refresh would show a change",
}
MACHINE = {"startup_script": "echo hi", "labels": {"a": "b"}, "boot_disk": {"type": "pd-ssd", "size_gb": 100}}
ACCOUNT = {"email": "slurm@demo.iam.gserviceaccount.com", "scopes": ["cloud-platform"]}
SHARE = {"tier": "regional", "protocol": "nfsv41", "file_shares": [{"file_share": "s", "capacity_gb": 1024}]}
LUSTRE = {"filesystem": "fast", "capacity_gb": 18000, "per_unit_storage_throughput": 250}
EVERYTHING = lab(
    {
        "description": "All of it",
        "network_resources.net": {"new_network": {"network": "lab", "description": "d"}},
        "storage_resources.a": {"new_filestore": {"filestore": "shared", "description": "d", **SHARE}},
        "storage_resources.b": {"new_lustre": {"lustre": "fast", "description": "d", **LUSTRE}},
        "storage_resources.c": {
            "new_bucket": {
                "bucket": "one",
                "storage_class": "rapid",
                "hierarchical_namespace": {"enabled": True},
            }
        },
        "storage_resources.d": {
            "new_bucket": {
                "bucket": "two",
                "autoclass": {"enabled": True, "terminal_storage_class": "archive"},
            }
        },
        "storage_resources.e": {"existing_lustre": {"lustre": "old"}},
        "storage_resources.f": {"existing_bucket": {"bucket": "three"}},
        "compute_resources.gpu.new_spot_instances.termination_action": "stop",
        "compute_resources.reserved": KINDS["reserved"],
        "compute_resources.flex": KINDS["flex-start"],
        LOGIN: {"count": 1, **CPU, **MACHINE, "storage_configs": [HOME], "service_account": ACCOUNT},
        f"{GPU_SET}.compute_instance": MACHINE,
        f"{GPU_SET}.service_account": ACCOUNT,
        f"{GPU_SET}.max_dynamic_node_count": 2,
        "slurm.prolog_bash_scripts": ["echo before"],
        "slurm.epilog_bash_scripts": ["echo after"],
    }
)
BLOCK = f"projects/demo/zones/{ZONE}/reservations/r/reservationBlocks/b"
BETA = lab(
    {
        "api_version": "v1beta",
        f"{LOGIN}.network_tags": ["ssh"],
        "compute_resources.gpu": {"new_spot_instances": GPU | {"network_tags": ["rdma"]}},
        "compute_resources.block": {"new_reserved_instances": {"reservation_block": BLOCK}},
        "compute_resources.sub": {
            "new_reserved_instances": {"reservation_sub_block": f"{BLOCK}/reservationSubBlocks/s"}
        },
        "storage_resources.nfs": {
            "existing_nfs": {"server_ip_address": "10.0.0.2", "remote_mount": "/export"}
        },
    }
)


def unsent(message, bodies, above=""):
    """The fields of a message, at any depth, that are in none of these bodies."""
    for name, about in schema("cluster", message)["properties"].items():
        found = [body[name] for body in bodies if name in body]
        inner = about.get("items") or about.get("additionalProperties") or about
        if not found:
            yield above + name
        elif "$ref" in inner:
            if inner is not about:
                found = [item for each in found for item in (each if "items" in about else each.values())]
            yield from unsent(inner["$ref"], found, f"{above}{name}.")


def test_every_field_is_sent_observed_or_left_out_with_a_reason(engine, cloud):
    outputs = up(engine, EVERYTHING).outputs
    assert_settled(engine, EVERYTHING)
    engine.up("Cluster", "plain", **lab({"name": "plain"}))
    assert set(unsent("Cluster", [sent.body for sent in writes(cloud)])) == OBSERVED | LEFT_OUT.keys()
    live = cloud.get(NAME)
    assert (outputs["__hc"]["uid"], outputs["create_time"], outputs["reconciling"]) == (
        live["uid"],
        live["createTime"],
        False,
    )
    assert {key: outputs[key] for key in ("network", "subnetwork")} == live["networkResources"]["net"][
        "network"
    ]
    assert outputs["login_instances"] == [f"projects/demo/zones/{ZONE}/instances/lab-login-001"]
    assert [outputs["storage"][key] for key in "abc"] == [
        "projects/demo/locations/us-central1/instances/shared",
        f"projects/demo/locations/{ZONE}/instances/fast",
        "one",
    ]


@pytest.mark.parametrize("version", ["v1", "v1beta"])
def test_googles_client_reads_what_we_wrote(engine, cloud, version):
    up(engine, EVERYTHING | {"api_version": version})
    engine.up("ComputeResource", "more", **pool(name="more", api_version=version))
    assert {sent.path.split("/")[1] for sent in writes(cloud)} == {version}
    client = importlib.import_module(f"google.cloud.hypercomputecluster_{version}").HypercomputeClusterClient(
        credentials=AnonymousCredentials(), transport="rest", client_options={"api_endpoint": cloud.url}
    )
    cluster = client.get_cluster(name=NAME)
    configs = {key: entry.config for key, entry in cluster.compute_resources.items()}
    assert configs["flex"].new_flex_start_instances.max_duration.total_seconds() == 86400
    assert (
        configs["reserved"].new_reserved_instances.reservation
        == f"projects/demo/zones/{ZONE}/reservations/a4-block"
    )
    assert configs["cpu"].new_on_demand_instances.machine_type == "n2-standard-8"
    assert configs["more"].new_spot_instances.zone == ZONE
    assert cluster.storage_resources["a"].config.new_filestore.tier.name == "REGIONAL"
    assert [
        (each.id, each.static_node_count, each.storage_configs[0].local_mount)
        for each in cluster.orchestrator.slurm.node_sets
    ] == [("gpu", 4, "/home"), ("cpu", 2, "/home"), ("more", 1, "/home")]


def test_the_fields_of_v1beta_are_kept_and_never_edited_blind(engine, cloud):
    up(engine, lab())
    assert up(engine, lab({"api_version": "v1beta"})).op == "update"
    assert len(writes(cloud)) == 1
    up(engine, BETA)
    up(engine, program := edit(BETA, {f"{LOGIN}.enable_os_login": True}))
    assert slurm(cloud)["loginNodes"]["networkTags"] == ["ssh"]
    assert cloud.get(NAME)["computeResources"]["block"]["config"] == {
        "newReservedInstances": {"reservationBlock": BLOCK}
    }
    assert_settled(engine, program)
    assert engine.get("Cluster", NAME)["name"] == "lab"
    with pytest.raises(Failed, match=r"v1 of the API cannot see or change .*network_tags"):
        preview(engine, lab())


def test_a_v1_pool_keeps_the_beta_fields_of_others(engine, cloud):
    up(engine, BETA)
    before = cloud.get(NAME)["computeResources"]
    for program in (pool(name="more"), pool(name="more", config=KINDS["reserved"])):
        engine.up("ComputeResource", "more", **program)
        assert before.items() <= cloud.get(NAME)["computeResources"].items()
        assert_settled(engine, program, "ComputeResource", "more")
    engine.destroy("more")
    assert cloud.get(NAME)["computeResources"] == before
    assert_settled(engine, BETA)


def test_a_v1_cluster_keeps_the_beta_fields_of_a_pool(engine, cloud):
    up(engine, lab())
    tagged = {"new_spot_instances": GPU | {"network_tags": ["rdma"]}}
    engine.up("ComputeResource", "more", **pool(name="more", api_version="v1beta", config=tagged))
    up(engine, program := lab({"compute_resources.gpu": KINDS["reserved"]}))
    assert cloud.get(NAME)["computeResources"]["more"]["config"]["newSpotInstances"]["networkTags"] == [
        "rdma"
    ]
    assert_settled(engine, program)


def test_v1_works_where_v1beta_is_denied(engine, cloud):
    up(engine, lab())
    cloud.inject(Fault("permission", path="^/v1beta/", times=None))
    assert up(engine, lab({"description": "new"})).outputs["description"] == "new"
