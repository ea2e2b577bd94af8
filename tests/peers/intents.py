"""The same intents, said to gcloud and to this library. Every object is named "x"."""

from collections.abc import Callable
from dataclasses import dataclass, field

NODE = "compute tpus tpu-vm"
QUEUE = "compute tpus queued-resources"
POLICY = "compute resource-policies"
TEMPLATE = "compute instance-templates"
GROUP = "compute instance-groups managed"
REQUESTS = f"{GROUP} resize-requests"
CLUSTER = "cluster-director clusters"

TPU_IMAGE = "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e"
TPU_HOSTS = (
    "--machine-type=ct6e-standard-4t --maintenance-policy=TERMINATE "
    f"--image-project=ubuntu-os-accelerator-images --image-family={TPU_IMAGE}"
)
GPUS = "--machine-type=a3-highgpu-8g --maintenance-policy=TERMINATE --image-project=demo --image-family=cuda"
FLEX_GPUS = (
    f"{GPUS} --provisioning-model=FLEX_START --instance-termination-action=DELETE --max-run-duration=4h "
    "--reservation-affinity=none"
)


@dataclass(frozen=True)
class Intent:
    kind: str
    variant: str
    command: str
    arguments: dict
    differs: tuple = ()
    """The fields in which the two requests differ, because gcloud has defaults of its own."""
    stated: dict = field(default_factory=dict)
    """Those defaults, as arguments."""
    remains: tuple = ()
    """The fields that differ even then, beside the mark and the request id."""
    needs: Callable = lambda engine: None

    def __str__(self):
        return f"{self.kind}-{self.variant}"


ZONE = "us-east5-b"
V6E = {"zone": ZONE, "accelerator_type": "v6e-8"}
V6E_FLAGS = f"--zone={ZONE} --accelerator-type=v6e-8"
PUBLIC = {"network_config": {"enable_external_ips": True, "network": "default"}}
DISK = f"projects/demo/zones/{ZONE}/disks/data"
ACCOUNT = "train@demo.iam.gserviceaccount.com"
GPU_TEMPLATE = {"machine_type": "a3-highgpu-8g", "disks": [{"source_image": "demo/cuda"}]}
FLEX_TEMPLATE = GPU_TEMPLATE | {"capacity": "flex-start", "max_run_duration": "4h"}
TPU_TEMPLATE = {"machine_type": "ct6e-standard-4t"}
GCLOUD_VM = {
    "network_interfaces": [{"access_configs": [{}]}],
    "service_account": {
        "scopes": [
            f"https://www.googleapis.com/auth/{scope}"
            for scope in (
                *("devstorage.read_only", "logging.write", "monitoring.write", "pubsub"),
                *("service.management.readonly", "servicecontrol", "trace.append"),
            )
        ]
    },
}
SLICE = {"zone": ZONE, "instance_template": "t", "resource_policies": {"workload_policy": "w"}}
SLICE_FLAGS = (
    "--size=4 --template=t --target-size-policy-mode=bulk --default-action-on-vm-failure=do-nothing "
    "--workload-policy=projects/demo/regions/us-east5/resourcePolicies/w"
)

HOME = [{"id": "home", "local_mount": "/home"}]
CPUS = {"zone": "us-central1-b", "machine_type": "n2-standard-8"}
CPU_FLAGS = "zone=us-central1-b,machineType=n2-standard-8"
LAB = {
    "region": "us-central1",
    "network_resources": {"net-ml": {"existing_network": {"network": "ml", "subnetwork": "ml"}}},
    "storage_resources": {"home": {"existing_filestore": {"filestore": "home"}}},
    "compute_resources": {"cpu": {"new_spot_instances": CPUS}},
    "slurm": {
        "login_nodes": {"count": 1, **CPUS, "storage_configs": HOME},
        "node_sets": [{"id": "cpu", "compute_id": "cpu", "static_node_count": 2}],
        "partitions": [{"id": "batch", "node_set_ids": ["cpu"]}],
    },
}


def slurm(login=(), node_sets=(), base=LAB["slurm"]):
    return {
        "slurm": base
        | {
            "login_nodes": base["login_nodes"] | dict(login),
            "node_sets": [each | dict(node_sets).get(each["id"], {}) for each in base["node_sets"]],
        }
    }


def slice_parts(engine):
    engine.up("WorkloadPolicy", "w", name="w", region="us-east5", accelerator_topology="4x4")
    engine.up("InstanceTemplate", "t", name="t", **TPU_TEMPLATE)


def flex_template(engine):
    engine.up("InstanceTemplate", "t", name="t", **FLEX_TEMPLATE)


def flex_group(engine):
    flex_template(engine)
    engine.up("InstanceGroup", "g", name="g", zone=ZONE, instance_template="t")


MIXED = {
    "login_nodes": {"count": 1, **CPUS, "storage_configs": [*HOME, {"id": "sets", "local_mount": "/data0"}]},
    "node_sets": [
        {"id": "base", "compute_id": "base", "static_node_count": 2},
        {"id": "burst", "compute_id": "burst", "max_dynamic_node_count": 4},
    ],
    "partitions": [{"id": "train", "node_set_ids": ["base"]}, {"id": "spare", "node_set_ids": ["burst"]}],
    "default_partition": "train",
}
OPEN_LOGIN = {"enable_os_login": True, "enable_public_ips": True}
LOGIN_FIELDS = ("loginNodes.enablePublicIps",)
GCLOUD_DISK = {"compute_instance": {"boot_disk": {"type": "hyperdisk-balanced", "size_gb": 100}}}

CREATES = [
    Intent(
        "TpuNode",
        "plain",
        f"{NODE} create x {V6E_FLAGS} --version=v2-alpha-tpuv6e",
        V6E,
        differs=("networkConfig.enableExternalIps", "networkConfig.network"),
        stated=PUBLIC,
    ),
    Intent(
        "TpuNode",
        "only-topology",
        f"{NODE} create x --zone={ZONE} --type=v4 --topology=2x2x4 --version=tpu-ubuntu2204-base --reserved "
        "--internal-ips --network=ml",
        {
            "zone": ZONE,
            "accelerator_config": {"type": "V4", "topology": "2x2x4"},
            "capacity": "reserved",
            "network_config": {"network": "ml"},
        },
        remains=("acceleratorConfig.topology", "acceleratorConfig.type", "acceleratorType"),
    ),
    Intent(
        "TpuNode",
        "every-flag",
        f"{NODE} create x --zone={ZONE} --type=v4 --topology=4x4x16 --version=tpu-ubuntu2204-base --spot "
        "--description=mine --labels=team=vision --metadata=startup-script=true --tags=b,a --internal-ips "
        f"--network=ml --subnetwork=ml --range=10.1.0.0/29 --service-account={ACCOUNT} "
        "--shielded-secure-boot "
        f"--scopes=https://www.googleapis.com/auth/cloud-platform --data-disk=source={DISK},mode=read-only",
        {
            "zone": ZONE,
            "accelerator_config": {"type": "V4", "topology": "4x4x16"},
            "runtime_version": "tpu-ubuntu2204-base",
            "capacity": "spot",
            "description": "mine",
            "labels": {"team": "vision"},
            "metadata": {"startup-script": "true"},
            "tags": ["a", "b"],
            "network_config": {"network": "ml", "subnetwork": "ml"},
            "cidr_block": "10.1.0.0/29",
            "service_account": {"email": ACCOUNT, "scopes": ["cloud-platform"]},
            "shielded_instance_config": {"enable_secure_boot": True},
            "data_disks": [{"source_disk": "data", "mode": "READ_ONLY"}],
        },
    ),
    Intent(
        "TpuQueuedResource",
        "spot-multislice",
        f"{QUEUE} create x {V6E_FLAGS} --runtime-version=v2-alpha-tpuv6e --node-count=2 --spot "
        "--valid-until-duration=7d --labels=team=vision",
        V6E | {"node_count": 2, "capacity": "spot", "valid_until": "7d", "labels": {"team": "vision"}},
        differs=("networkConfig.enableExternalIps", "networkConfig.network"),
        stated=PUBLIC,
        remains=("multisliceParams.nodeIdPrefix",),
    ),
    Intent(
        "TpuQueuedResource",
        "reserved",
        f"{QUEUE} create x {V6E_FLAGS} --runtime-version=v2-alpha-tpuv6e --node-id=n "
        "--reserved --internal-ips",
        V6E | {"node_id": "n", "capacity": "reserved"},
        differs=("networkConfig.network",),
        stated={"network_config": {"network": "default"}},
    ),
    Intent(
        "WorkloadPolicy",
        "topology",
        f"{POLICY} create workload-policy x --region=us-east5 --type=HIGH_THROUGHPUT "
        "--accelerator-topology=4x4",
        {"region": "us-east5", "accelerator_topology": "4x4"},
    ),
    Intent(
        "InstanceTemplate",
        "spot-tpus",
        f"{TEMPLATE} create x --instance-template-region=us-east5 {TPU_HOSTS} --provisioning-model=SPOT "
        "--instance-termination-action=STOP",
        TPU_TEMPLATE | {"region": "us-east5", "capacity": "spot"},
        differs=(
            "networkInterfaces[].accessConfigs[].type",
            "serviceAccounts[].email",
            "serviceAccounts[].scopes",
        ),
        stated=GCLOUD_VM,
        remains=(
            "disks[].initializeParams.diskSizeGb",
            "disks[].initializeParams.diskType",
            "networkInterfaces[].accessConfigs[].name",
        ),
    ),
    Intent(
        "InstanceTemplate",
        "flex-start-gpus",
        f"{TEMPLATE} create x {FLEX_GPUS} --no-address --no-service-account --no-scopes",
        FLEX_TEMPLATE,
        remains=("disks[].initializeParams.diskSizeGb", "networkInterfaces[].nicType"),
    ),
    Intent(
        "InstanceTemplate",
        "reserved-every-flag",
        f"{TEMPLATE} create x {TPU_HOSTS} --provisioning-model=RESERVATION_BOUND --reservation=block "
        "--instance-termination-action=DELETE --reservation-affinity=specific --description=mine "
        "--boot-disk-size=200GB --boot-disk-type=hyperdisk-balanced --labels=team=vision --tags=b,a "
        f"--metadata=startup-script=true --service-account={ACCOUNT} --scopes=cloud-platform "
        "--region=us-east5 "
        "--network-interface=network=ml,subnet=ml,nic-type=GVNIC,no-address --disk=name=data,mode=ro",
        TPU_TEMPLATE
        | {
            "reservation": "block",
            "description": "mine",
            "disks": [{"disk_size_gb": 200}, {"source": "data", "mode": "READ_ONLY"}],
            "labels": {"team": "vision"},
            "tags": ["a", "b"],
            "metadata_startup_script": "true",
            "service_account": {"email": ACCOUNT},
            "network_interfaces": [
                {"network": "ml", "subnetwork": "regions/us-east5/subnetworks/ml", "nic_type": "GVNIC"}
            ],
        },
    ),
    Intent(
        "InstanceGroup",
        "slice",
        f"{GROUP} create x --zone={ZONE} {SLICE_FLAGS}",
        SLICE,
        remains=("baseInstanceName",),
        needs=slice_parts,
    ),
    Intent(
        "InstanceGroup",
        "regional-flex-start",
        f"{GROUP} create x --region=us-east5 --zones={ZONE} --size=0 --template=t "
        "--default-action-on-vm-failure=do-nothing --target-distribution-shape=any-single-zone "
        "--instance-redistribution-type=none",
        {"region": "us-east5", "distribution_policy_zones": [ZONE], "instance_template": "t"},
        remains=("baseInstanceName",),
        needs=flex_template,
    ),
    Intent(
        "ResizeRequest",
        "zonal",
        f"{REQUESTS} create g --zone={ZONE} --resize-request=x --resize-by=2 --requested-run-duration=1h",
        {
            "instance_group_manager": "g",
            "zone": ZONE,
            "resize_by": 2,
            "requested_run_duration": {"seconds": "1h"},
        },
        needs=flex_group,
    ),
    Intent(
        "Cluster",
        "existing-parts",
        f"{CLUSTER} create x --location=us-central1 --network=ml --subnet=regions/us-central1/subnetworks/ml "
        "--filestores=id=home,name=locations/us-central1-b/instances/home "
        f"--spot-instances=id=cpu,{CPU_FLAGS} "
        f"--slurm-login-node={CPU_FLAGS} --slurm-node-sets=id=cpu,computeId=cpu,staticNodeCount=2 "
        "--slurm-partitions=id=batch,nodeSetIds=[cpu]",
        LAB,
        differs=LOGIN_FIELDS,
        stated=slurm(OPEN_LOGIN),
        remains=("name",),
    ),
    Intent(
        "Cluster",
        "new-parts",
        f"{CLUSTER} create x --location=us-central1 --description=mine --labels=team=vision "
        "--create-network=name=lab --create-buckets=id=sets,name=lab-data,storageClass=STANDARD "
        "--create-filestores=id=home,name=locations/us-central1-b/instances/home,tier=ZONAL,capacityGb=1024,"
        "fileshare=home --reserved-instances=id=base,reservation=zones/us-central1-b/reservations/block "
        "--flex-start-instances=id=burst,zone=us-central1-b,machineType=a4-highgpu-8g,maxDuration=86400s "
        f"--slurm-login-node={CPU_FLAGS} --slurm-node-sets=id=base,computeId=base,staticNodeCount=2 "
        "--slurm-node-sets=id=burst,computeId=burst,staticNodeCount=0,maxDynamicNodeCount=4 "
        "--slurm-partitions=id=train,nodeSetIds=[base] --slurm-partitions=id=spare,nodeSetIds=[burst] "
        "--slurm-default-partition=train",
        {
            "region": "us-central1",
            "description": "mine",
            "labels": {"team": "vision"},
            "network_resources": {"net-lab": {"new_network": {"network": "lab"}}},
            "storage_resources": {
                "home": {
                    "new_filestore": {
                        "filestore": "home",
                        "tier": "ZONAL",
                        "file_shares": [{"file_share": "home", "capacity_gb": 1024}],
                    }
                },
                "sets": {"new_bucket": {"bucket": "lab-data", "storage_class": "STANDARD"}},
            },
            "compute_resources": {
                "base": {"new_reserved_instances": {"reservation": "block"}},
                "burst": {
                    "new_flex_start_instances": CPUS | {"machine_type": "a4-highgpu-8g", "max_duration": "1d"}
                },
            },
            "slurm": MIXED,
        },
        differs=(
            *LOGIN_FIELDS,
            "nodeSets[].computeInstance.bootDisk.sizeGb",
            "nodeSets[].computeInstance.bootDisk.type",
        ),
        stated=slurm(OPEN_LOGIN, {"burst": GCLOUD_DISK}, MIXED),
        remains=("name",),
    ),
]
