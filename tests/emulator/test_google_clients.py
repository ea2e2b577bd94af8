"""Google's own clients, unchanged, against the emulator."""

import importlib
import json

import pytest
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials

from pulumi_hypercompute.emulator import Scenario
from tests.emulator import client
from tests.emulator.client import ZONE, Cloud

PARENT = f"projects/demo/locations/{ZONE}"


@pytest.fixture
def cloud():
    with Cloud(scenario=Scenario.instant(page_size=2)) as running:
        yield running


def connect(kind, cloud):
    return kind(
        credentials=AnonymousCredentials(), transport="rest", client_options={"api_endpoint": cloud.url}
    )


def test_the_tpu_client_makes_every_call(cloud):
    from google.cloud import tpu_v2

    importlib.import_module("google.cloud.common")  # It cannot parse an operation without this type.
    tpu, name = connect(tpu_v2.TpuClient, cloud), f"{PARENT}/nodes/a"
    sent = tpu_v2.Node(accelerator_config={"type_": "V6E", "topology": "2x2"}, runtime_version="r")
    for node_id in "abc":
        tpu.create_node(parent=PARENT, node_id=node_id, node=sent)
    with pytest.raises(exceptions.Conflict):
        tpu.create_node(parent=PARENT, node_id="a", node=sent)
    tpu.update_node(node={"name": name, "labels": {"a": "b"}}, update_mask={"paths": ["labels"]})
    tpu.stop_node({"name": name})
    read = tpu.get_node(name=name)
    assert (read.state.name, read.accelerator_type, read.labels) == ("STOPPED", "v6e-4", {"a": "b"})
    tpu.start_node({"name": name})
    assert [each.state.name for each in tpu.list_nodes(parent=PARENT)] == ["READY"] * 3
    assert tpu.get_guest_attributes({"name": name}).guest_attributes[0].query_value.items[0].key == "hostname"
    assert "@gcp-sa-tpu" in tpu.generate_service_identity({"parent": PARENT}).identity.email
    versions = list(tpu.list_runtime_versions(parent=PARENT))
    assert tpu.get_runtime_version(name=versions[-1].name).version == "v2-alpha-tpuv6e"
    kind = tpu.get_accelerator_type(name=tpu.list_accelerator_types(parent=PARENT).accelerator_types[0].name)
    assert kind.accelerator_configs[0].type_.name == "V2"
    tpu.delete_node(name=name).result()
    with pytest.raises(exceptions.NotFound):
        tpu.get_node(name=name)

    request = tpu_v2.QueuedResource.from_json(json.dumps(client.queued(spot={})))
    tpu.create_queued_resource(parent=PARENT, queued_resource_id="q", queued_resource=request)
    (listed,) = tpu.list_queued_resources(parent=PARENT)
    tpu.reset_queued_resource(name=listed.name).result()
    assert tpu.get_queued_resource(name=listed.name).state.state.name == "ACTIVE"
    tpu.delete_queued_resource({"name": listed.name, "force": True}).result()
    assert set(cloud.states()) == {"b", "c"}

    cloud.stock_out(ZONE)
    with pytest.raises(exceptions.ResourceExhausted):
        tpu.create_node(parent=PARENT, node_id="d", node=sent).result()


@pytest.mark.parametrize("version", ["v1", "v1beta"])
def test_the_cluster_client_creates_updates_and_deletes(cloud, version):
    api = importlib.import_module(f"google.cloud.hypercomputecluster_{version}")
    clusters, parent = connect(api.HypercomputeClusterClient, cloud), "projects/demo/locations/us-east5"
    sent = api.Cluster.from_json(json.dumps(client.cluster()))
    clusters.create_cluster(parent=parent, cluster_id="lab", cluster=sent)
    (read,) = clusters.list_clusters(parent=parent)
    assert read.storage_resources["home"].config.new_filestore.tier.name == "ZONAL"
    read.orchestrator.slurm.node_sets[0].static_node_count = 5
    clusters.update_cluster(cluster=read, update_mask={"paths": ["orchestrator.slurm.node_sets"]})
    assert clusters.get_cluster(name=read.name).orchestrator.slurm.node_sets[0].static_node_count == 5
    clusters.delete_cluster(name=read.name)
    assert cloud.objects() == []


def test_the_compute_client_makes_a_slice(cloud):
    from google.cloud import compute_v1 as api

    def body(kind, fields):
        return kind.from_json(json.dumps(fields))

    region, zone = {"project": "demo", "region": "us-east5"}, {"project": "demo", "zone": ZONE}
    templates, groups = (
        connect(kind, cloud) for kind in (api.RegionInstanceTemplatesClient, api.InstanceGroupManagersClient)
    )
    policy, group = (
        body(api.ResourcePolicy, client.policy()),
        body(api.InstanceGroupManager, client.slice_group()),
    )
    # Only the `_unary` forms: the others poll Google, whatever the endpoint.
    connect(api.ResourcePoliciesClient, cloud).insert_unary(**region, resource_policy_resource=policy)
    templates.insert_unary(**region, instance_template_resource=body(api.InstanceTemplate, client.template()))
    operation = groups.insert_unary(**zone, instance_group_manager_resource=group)
    assert (
        connect(api.ZoneOperationsClient, cloud).wait(**zone, operation=operation.name).status.name == "DONE"
    )
    assert (
        groups.get(**zone, instance_group_manager="g").status.applied_accelerator_topologies[0].state
        == "ACTIVE"
    )
    vms = list(groups.list_managed_instances(**zone, instance_group_manager="g"))
    vm = connect(api.InstancesClient, cloud).get(**zone, instance=vms[3].name)
    assert vm.network_interfaces[0].network_i_p.startswith("127.")
    everywhere = dict(groups.aggregated_list(project="demo"))
    assert [each.name for each in everywhere[f"zones/{ZONE}"].instance_group_managers] == ["g"]
    with pytest.raises(exceptions.BadRequest) as refusal:
        templates.delete_unary(**region, instance_template="t")
    assert refusal.value.errors[0]["reason"] == "resourceInUseByAnotherResource"
    groups.delete_unary(**zone, instance_group_manager="g")
    templates.delete_unary(**region, instance_template="t")
    assert cloud.states() == {"w": "READY"}
