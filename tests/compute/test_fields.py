"""Every field of the API is accounted for, and Google's own answers are read rightly."""

import json
import math
from pathlib import Path

import pytest

from pulumi_hypercompute.catalog import shapes
from pulumi_hypercompute.compute.instance_group.convert import group_spec
from pulumi_hypercompute.compute.instance_group.health import Health
from pulumi_hypercompute.compute.instance_group.spec import InstanceGroupSpec
from pulumi_hypercompute.compute.instance_template.convert import template_spec
from pulumi_hypercompute.compute.instance_template.spec import InstanceTemplateSpec
from pulumi_hypercompute.compute.shared.operations import ComputeOperation
from pulumi_hypercompute.compute.slice.spec import SliceArguments
from pulumi_hypercompute.core.gcp.api_errors import Cause, from_response
from pulumi_hypercompute.core.reconcile.lifecycle import Phase
from pulumi_hypercompute.core.schema.differ import Differ
from pulumi_hypercompute.core.schema.parsing import Diagnostics, ParseContext, parse
from pulumi_hypercompute.core.schema.references import Location, relative
from tests.compute.kit import FLEX, REGION, ZONE
from tests.support.discovery import schema
from tests.support.engine import Engine

RECORDED = Path(__file__).parents[3] / "shared" / "recorded" / "compute"
KEY = "projects/demo/locations/us/keyRings/r/cryptoKeys/k"
EVERY_TEMPLATE_FIELD = {
    "machine_type": "a3-highgpu-8g",
    "description": "all",
    "instance_description": "one of many",
    "reservation": "projects/lender/reservations/pool/reservationBlocks/b1",
    "scheduling": {"max_run_duration": {"seconds": 900, "nanos": 5}, "host_error_timeout_seconds": 120},
    "disks": [
        {
            "source_image": "cos-cloud/cos-121-18867-90-38",
            "disk_type": "hyperdisk-balanced",
            "disk_size_gb": 100,
            "provisioned_iops": 3000,
            "provisioned_throughput": 140,
            "disk_encryption_key": {"kms_key_self_link": KEY, "kms_key_service_account": "k@demo.example"},
            "labels": {"a": "b"},
        },
        {"source": f"projects/demo/zones/{ZONE}/disks/data", "mode": "ro", "device_name": "data"},
        {"source_snapshot": "nightly", "auto_delete": False},
        {"type": "SCRATCH", "interface": "NVME"},
    ],
    "network_interfaces": [
        {
            "network": "ml",
            "subnetwork": f"regions/{REGION}/subnetworks/ml",
            "nic_type": "GVNIC",
            "access_configs": [{"network_tier": "STANDARD"}],
            "alias_ip_ranges": [{"ip_cidr_range": "/24", "subnetwork_range_name": "pods"}],
            "stack_type": "IPV4_IPV6",
            "queue_count": 4,
        }
    ],
    "guest_accelerators": [{"type": "nvidia-h100-80gb", "count": 8}],
    "metadata": {"empty": ""},
    "metadata_startup_script": "echo",
    "labels": {"team": "vision"},
    "tags": ["ssh"],
    "service_account": {"email": "run@demo.example", "scopes": ["storage-ro"]},
    "resource_policies": "compact",
    "shielded_instance_config": {"enable_secure_boot": True, "enable_integrity_monitoring": False},
    "advanced_machine_features": {
        "threads_per_core": 1,
        "visible_core_count": 4,
        "enable_nested_virtualization": True,
    },
    "network_performance_config": {"total_egress_bandwidth_tier": "TIER_1"},
    "can_ip_forward": True,
    "min_cpu_platform": "Intel Sapphire Rapids",
    "resource_manager_tags": {"tagKeys/1": "tagValues/2"},
}
SOURCE_KEYS = [
    {"kms_key_self_link": KEY, "kms_key_service_account": "k@demo.example"},
    {"raw_key": "A" * 43 + "="},
    {"rsa_encrypted_key": "A" * 342 + "=="},
]
SECONDS = {"seconds": 120, "nanos": 5}
RARER_TEMPLATE_FIELDS = {
    "machine_type": "n2d-standard-8",
    "region": REGION,
    "capacity": "spot",
    "disks": [
        *({"source_image": "debian-12", "source_image_encryption_key": key} for key in SOURCE_KEYS),
        *({"source_snapshot": "nightly", "source_snapshot_encryption_key": key} for key in SOURCE_KEYS),
        {"disk_name": "data", "architecture": "X86_64", "guest_os_features": ["GVNIC"], "storage_pool": "p"},
        {"resource_policies": "daily", "resource_manager_tags": {"tagKeys/1": "tagValues/2"}},
    ],
    "network_interfaces": [
        {
            "stack_type": "IPV4_IPV6",
            "network_ip": "10.0.0.7",
            "ipv6_address": "fd20::7",
            "internal_ipv6_prefix_length": 96,
            "access_configs": [{"nat_ip": "203.0.113.7"}],
            "ipv6_access_configs": [{}],
            "alias_ipv6_ranges": [{"ip_cidr_range": "/96", "subnetwork_range_name": "pods"}],
        },
        {"vlan": 7, "parent_nic_name": "nic0", "igmp_query": "IGMP_QUERY_V2"},
        {"network_attachment": "psc", "enable_vpc_scoped_dns": True, "service_class_id": "class"},
    ],
    "scheduling": {
        "termination_time": "2099-01-01T00:00:00Z",
        "on_instance_stop_action": {"discard_local_ssd": True},
        "graceful_shutdown": {"enabled": True, "max_duration": SECONDS},
        "skip_guest_os_shutdown": True,
        "preemption_notice_duration": SECONDS,
        "local_ssd_recovery_timeouts": [{"seconds": "2h"}],
        "availability_domain": 2,
        "node_affinities": [{"key": "team", "operator": "IN", "values": ["vision"]}],
        "min_node_cpus": 4,
    },
    "advanced_machine_features": {
        "enable_uefi_networking": True,
        "performance_monitoring_unit": "STANDARD",
        "turbo_mode": "ALL_CORE_MAX",
    },
    "confidential_instance_config": {
        "enable_confidential_compute": True,
        "confidential_instance_type": "SEV",
    },
    "workload_identity_config": {"identity": "ns/ml/sa/train", "identity_certificate_enabled": True},
    "key_revocation_action_type": "STOP",
}
EVERY_GROUP_FIELD = {
    "region": REGION,
    "distribution_policy_zones": [ZONE],
    "distribution_policy_target_shape": "ANY_SINGLE_ZONE",
    "target_size_policies": [{"mode": "INDIVIDUAL"}],
    "instance_lifecycle_policy": {"force_update_on_repair": "YES", "on_failed_health_check": "DO_NOTHING"},
    "update_policy": {
        "type": "PROACTIVE",
        "minimal_action": "RESTART",
        "most_disruptive_allowed_action": "RESTART",
        "replacement_method": "RECREATE",
        "max_surge_fixed": 0,
        "max_unavailable_fixed": 2,
    },
    "auto_healing_policies": {"health_check": "alive", "initial_delay_sec": 0},
    "all_instances_config": {"labels": {"a": "b"}, "metadata": {"c": "d"}},
}

SERVING_FIELDS = {
    "named_ports": [{"name": "http", "port": 80}],
    "target_pools": ["pool"],
    "standby_policy": {"mode": "MANUAL", "initial_delay_sec": 0},
    "target_stopped_size": 0,
    "target_suspended_size": 0,
    "list_managed_instances_results": "PAGINATED",
    "instance_lifecycle_policy": {"on_repair": {"allow_changing_zone": "NO"}},
    "update_policy": {"max_surge_percent": 10, "max_unavailable_percent": 10},
}

EVERYWHERE = "id creationTimestamp selfLink"
OBSERVED = {
    "ResourcePolicy": f"{EVERYWHERE} status",
    "InstanceTemplate": EVERYWHERE,
    "InstanceGroupManager": f"""{EVERYWHERE} instanceGroup status.appliedAcceleratorTopologies status.isStable
        status.bulkInstanceOperation status.versionTarget""",
    "InstanceGroupManagerResizeRequest": f"{EVERYWHERE} state status",
}
DISK, NIC = "properties.disks", "properties.networkInterfaces"
NEW_DISK = f"{DISK}.initializeParams"
OF_ADDRESSES = """kind name externalIpv6 externalIpv6PrefixLength publicPtrDomainName setPublicPtr
    ipCollection securityPolicy"""
LEFT_OUT = {
    "the id says the same": "kind zone region selfLinkWithId",
    "another kind of resource policy": """diskConsistencyGroupPolicy groupPlacementPolicy
        instanceSchedulePolicy
        snapshotSchedulePolicy resourceStatus""",
    "the server's own bookkeeping": f"""fingerprint satisfiesPzi satisfiesPzs properties.metadata.fingerprint
        properties.metadata.kind properties.tags.fingerprint {DISK}.kind {DISK}.index {DISK}.architecture
        {DISK}.licenses {DISK}.savedState {DISK}.shieldedInstanceInitialState {DISK}.diskSizeGb {NIC}.kind
        {DISK}.diskEncryptionKey.sha256 {NIC}.name {NIC}.fingerprint {NIC}.ipv6AccessType
        {NIC}.accessConfigs.type status.allInstancesConfig
        versions.targetSize.calculated
        updatePolicy.maxSurge.calculated updatePolicy.maxUnavailable.calculated instances.fingerprint
        instances.status""",
    "the list of VMs says the same, and more": "currentActions status.currentInstanceStatuses",
    "it counts whole hours": "properties.scheduling.localSsdRecoveryTimeout.nanos",
    "a copy of a VM cannot be compared with a program": "sourceInstance sourceInstanceParams",
    "pulumi-gcp's templates lack it too": f"""{DISK}.forceAttach {DISK}.diskEncryptionKey.rawKey
        {DISK}.diskEncryptionKey.rsaEncryptedKey {NEW_DISK}.onUpdateAction {NEW_DISK}.licenses
        {NEW_DISK}.enableConfidentialCompute {NEW_DISK}.description {NEW_DISK}.replicaZones
        {NEW_DISK}.sourceImageEncryptionKey.sha256 {NEW_DISK}.sourceSnapshotEncryptionKey.sha256
        properties.scheduling.locationHint properties.scheduling.exposeHostTopology
        properties.scheduling.protectionTier properties.localSsdEncryptionMode
        properties.privateIpv6GoogleAccess properties.workloadIdentityConfig.identityType
        properties.confidentialInstanceConfig.confidentialParavisorConfig
        allInstancesConfig.properties.exposeHostTopology {NIC}.ipv6AccessConfigs.natIP"""
    + "".join(
        f" {NIC}.{name}.{field}"
        for name in ("accessConfigs", "ipv6AccessConfigs")
        for field in OF_ADDRESSES.split()
    ),
    "the API has a map here; instance_group/test_arguments.py follows its entries": """statefulPolicy
        instanceFlexibilityPolicy""",
    "autoscalers and per-instance configs are resources of their own": """status.autoscaler status.stateful
        instances.preservedState""",
}


def paths_in(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in paths_in(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {path for key, item in items for path in (prefix + key, *paths_in(item, f"{prefix}{key}."))}


def unaccounted(name, sent, excused, prefix=""):
    for key, about in schema("compute", name)["properties"].items():
        path, inner = prefix + key, about.get("items", about).get("$ref")
        if path in excused:
            assert path not in sent, f"{path} is both sent and excused"
        elif inner:
            yield from unaccounted(inner, sent, excused, f"{path}.")
        elif path not in sent:
            yield path


def test_every_field_is_sent_and_read_back_or_observed_or_left_out_with_a_reason(program, cloud):
    program.up("InstanceTemplate", "full", name="full", **EVERY_TEMPLATE_FIELD)
    program.up("InstanceTemplate", "rare", name="rare", **RARER_TEMPLATE_FIELDS)
    for name, fields in {
        "cube": {"accelerator_topology": "4x4x4", "accelerator_topology_mode": "PROVISION_ONLY"},
        "near": {"max_topology_distance": "BLOCK"},
    }.items():
        program.up("WorkloadPolicy", name, name=name, region=REGION, **fields)
    first, second = (program.up("InstanceTemplate", name, name=name, **FLEX).id for name in ("one", "two"))
    cloud.scenario.machine_rules = False
    for name, unit in (("shared", "percent"), ("counted", "fixed")):
        canary = {"instance_template": second, "name": "canary", "target_size": {unit: 1}}
        versions = [{"instance_template": first}, canary]
        program.up("InstanceGroup", f"g-{name}", name=name, zone=ZONE, versions=versions, **SERVING_FIELDS)
    near = {"resource_policies": {"workload_policy": "near"}}
    program.up("InstanceGroup", "group", name="g", instance_template=first, **near, **EVERY_GROUP_FIELD)
    group = program.edit("group", instance_template=second).id
    run = {"instance_group_manager": group, "requested_run_duration": {"seconds": "1h", "nanos": 1}}
    program.up("ResizeRequest", "counted", name="counted", resize_by=1, **run)
    program.up("ResizeRequest", "named", name="named", instance_names=["a"], **run)

    left_out = " ".join(LEFT_OUT.values()).split()
    for message, collection in zip(
        OBSERVED,
        ("resourcePolicies", "instanceTemplates", "instanceGroupManagers", "resizeRequests"),
        strict=True,
    ):
        bodies = [
            sent.body for sent in cloud.requests if collection in sent.path.split("/")[-2:] and sent.body
        ]
        bodies = [
            body for body in bodies if ("requestedRunDuration" in body) == (collection == "resizeRequests")
        ]
        assert list(unaccounted(message, paths_in(bodies), {*left_out, *OBSERVED[message].split()})) == []

    # Adoption compares every argument with what is read back.
    cloud.clear_requests()
    heir = Engine(cloud, stack="heir")
    for name, (kind, arguments) in program.declared.items():
        heir.up(kind, name, adopt=True, **arguments)
    assert program.changes() == [("PATCH", "shared"), ("PATCH", "counted"), ("PATCH", "g")]


def test_a_field_that_the_client_lacks_is_sent_as_plain_json(program, cloud, monkeypatch):
    program.up("InstanceTemplate", "new", name="new", **EVERY_TEMPLATE_FIELD)
    monkeypatch.setattr("pulumi_hypercompute.core.gcp.transport._has_fields", lambda *_: False)
    program.up("InstanceTemplate", "old", name="old", **EVERY_TEMPLATE_FIELD)
    by_client, plain = (sent.body["properties"] for sent in cloud.requests if sent.method == "POST")
    assert paths_in([plain]) == paths_in([by_client])
    # Only the client writes a 64-bit integer as a string.
    assert [body["disks"][0]["initializeParams"]["diskSizeGb"] for body in (by_client, plain)] == ["100", 100]


@pytest.mark.parametrize("generation", ["v5p", "v6e", "tpu7x"])
def test_every_shape_in_the_catalogue_gives_a_slice(generation):
    listed = [shape for shape in shapes.catalogue() if shape.generation == generation]
    for shape in listed:
        check = Diagnostics(ParseContext(project="demo", zone=ZONE))
        found = parse(SliceArguments, {"accelerator_type": shape.accelerator_type}, check).shape()
        assert (check.errors, found) == ([], shape)
        assert found.hosts in (1, math.prod(shapes.axes_of(found.topology)) // 4)
    assert len(listed) >= 8


@pytest.mark.parametrize(
    ("shape", "machine_type", "hosts", "disk", "image"),
    [
        ({"accelerator_type": "tpu7x-16"}, "tpu7x-standard-4t", 2, "hyperdisk-balanced", "tpu-tpu7x"),
        ({"accelerator_type": "v5p-32"}, "ct5p-hightpu-4t", 4, "pd-balanced", "v5e-v5p-v6e"),
        ({"accelerator_type": "v6e-8"}, "ct6e-standard-8t", 1, "hyperdisk-balanced", "v5e-v5p-v6e"),
        (
            {"machine_type": "ct6e-standard-4t", "topology": "2x4"},
            "ct6e-standard-4t",
            2,
            "hyperdisk-balanced",
            "v6e",
        ),
        (
            {"accelerator_type": "a4x-max-72", "reservation": "r"},
            "a4x-maxgpu-4g-metal",
            18,
            "hyperdisk-balanced",
            "580",
        ),
    ],
)
def test_a_shape_alone_gives_a_regional_slice_that_runs(program, shape, machine_type, hosts, disk, image):
    made = program.slice(region=REGION, **shape)["pod"].outputs
    properties = program.live("pod-template")["properties"]
    boot = properties["disks"][0]["initializeParams"]
    assert (properties["machineType"], len(made["worker_ips"]), boot["diskType"]) == (
        machine_type,
        hosts,
        disk,
    )
    assert boot["sourceImage"].endswith(image)
    assert len({vm["zone"] for vm in made["instances"]}) == 1
    program.settle_and_destroy()


@pytest.fixture
def recorded():
    if not RECORDED.exists():
        pytest.skip("the recordings are not here")
    return lambda name: json.loads((RECORDED / f"{name}.json").read_text("utf-8"))


def differences(spec_class, live, **arguments):
    place = live.location()
    check = Diagnostics(ParseContext(project=place.project))
    wanted = parse(spec_class, {"name": live.name, **arguments}, check)
    assert check.errors == []
    changes = Differ(
        Location(place.project, place.zone_or_region), defaulted=check.defaulted, strict=True
    ).compare(live, wanted)
    return [change.describe() for change in wanted.customize_diff(live, changes)]


def test_a_recorded_template_equals_the_short_program_for_it(recorded):
    body = recorded("template-global")
    live = template_spec(relative(body["selfLink"]), body)
    arguments = {"machine_type": "e2-micro", "disks": [{"source_image": "debian-cloud/debian-9"}]}
    assert differences(InstanceTemplateSpec, live, **arguments) == []
    assert differences(InstanceTemplateSpec, live, **arguments, capacity="spot") == [
        'capacity: "on-demand" => "spot"'
    ]


def test_recorded_groups_equal_the_short_programs_for_them(recorded):
    body = recorded("mig-zonal-stable")
    live = group_spec(relative(body["selfLink"]), body)
    arguments = {"zone": "europe-west4-a", "instance_template": "mig-template"}
    assert differences(InstanceGroupSpec, live, **arguments, target_size=2) == []
    assert differences(InstanceGroupSpec, live, **arguments, target_size=3) == ["target_size: 2 => 3"]
    body = recorded("mig-regional-list")["items"][0]
    live = group_spec(relative(body["selfLink"]), body)
    assert (live.zone, live.region, live.distribution_policy_target_shape) == (None, "us-central1", "EVEN")
    assert live.distribution_policy_zones == sorted(live.distribution_policy_zones)


@pytest.mark.parametrize(("name", "phase"), [("stable", Phase.READY), ("unstable", Phase.PENDING)])
def test_a_recorded_group_is_ready_only_if_it_is_stable(recorded, name, phase):
    body = recorded(f"mig-zonal-{name}")
    running = [{"instanceStatus": "RUNNING", "currentAction": "NONE"}] * body["targetSize"]
    health = Health(body, group_spec(relative(body["selfLink"]), body), running, auto_connects=False)
    assert health.verdict(queued=False)[0] is phase


def test_recorded_operations_and_errors(recorded):
    def outcome(name):
        operation = ComputeOperation(recorded(f"operation-{name}"), dict)
        return operation.done, operation.error and operation.error.cause

    for name in ("mig-insert-done", "mig-delete-done", "template-insert-done", "done-with-warning"):
        assert outcome(name) == (True, None)
    assert outcome("template-delete-running") == (False, None)
    assert outcome("done-in-use") == (True, Cause.IN_USE)
    assert outcome("done-with-error")[1] is not None
    assert from_response(404, json.dumps(recorded("error-404-template")).encode()).cause is Cause.NOT_FOUND
