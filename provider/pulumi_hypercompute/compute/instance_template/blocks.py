"""The nested blocks of an instance template, under pulumi-gcp's names."""

import re
from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, EqualBy, Flag, Keys, Parse, ServerDefault
from ...core.schema.mapper import ALWAYS_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import DISK, NETWORK, SUBNETWORK, Ref, is_default_network, last, relative
from ..shared.spec import MODELS, RESERVATION, Duration, one_of, server_default

RESERVATION_KEY = "compute.googleapis.com/reservation-name"
_IMAGE = re.compile(
    r"(?:(?:projects/(?P<project>[-a-z0-9.:]+)/)?global/images/|(?!family/)(?P<publisher>[-a-z0-9.:]+)/)?"
    r"(?P<family>family/)?(?P<name>[a-z][-a-z0-9]*)"
)
_DATED = re.compile(r"-v?[0-9]{8}[a-z]?$|(-[0-9]+){3}$")

SHORT_NAME = Parse(
    values.matching(
        r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?",
        "give a name of lower-case letters, digits and inner hyphens",
        lambda value: last(values.lower(value)),
    )
)
PlainLabels = Annotated[dict[str, str], Keys(values.label_key), Parse(values.label_value)]
Metadata = Annotated[dict[str, str], Flag.SENSITIVE, Keys(values.metadata_key), Parse(values.verbatim)]
Tags = Annotated[list[str], Flag.UNORDERED, Parse(values.network_tag)]


def image(value: Any) -> str:
    """An image as the API takes it. In "PROJECT/NAME", a name without a date or build number is a family."""
    if (match := _IMAGE.fullmatch(relative(values.lower(value)))) is None:
        raise ValueError("give a path such as projects/PROJECT/global/images/family/FAMILY")
    project = match["project"] or match["publisher"]
    family = match["family"] or (match["publisher"] and not _DATED.search(match["name"]))
    return (
        f"{f'projects/{project}/' if project else ''}global/images/{'family/' * bool(family)}{match['name']}"
    )


def _new_disk(name: str, **options: Any) -> Api:
    return Api(f"initializeParams.{name}", **options)


# A template names a zonal disk without its path.
_SOURCE = Api(encode=lambda disk: last(disk) if "/zones/" in f"/{disk}" else disk)
METADATA_ITEMS = Api(
    "metadata.items",
    encode=lambda metadata: [{"key": key, "value": value} for key, value in metadata.items()],
    decode=lambda items: {item["key"]: item.get("value", "") for item in items},
)


class DiskEncryptionKey(Block):
    kms_key_self_link: Annotated[
        str, Api("kmsKeyName"), EqualBy(lambda name: relative(name).partition("/cryptoKeyVersions/")[0])
    ]
    """The Cloud KMS key."""
    kms_key_service_account: Annotated[str | None, Parse(values.email)] = None
    """The account that uses the key. Default: Compute Engine's service agent."""


class BootDisk(Block):
    hints: ClassVar[dict[str, str]] = {"size_gb": 'did you mean "disk_size_gb"?'}

    disk_type: Annotated[str | None, _new_disk("diskType", decode=last), Flag.DEFAULTED, SHORT_NAME] = None
    """Such as "hyperdisk-balanced". Default: one that the machine type takes."""
    disk_size_gb: Annotated[int | None, _new_disk("diskSizeGb"), Parse(values.between(1, 2**18))] = None
    """The size. Default: that of the image."""
    provisioned_iops: Annotated[int | None, _new_disk("provisionedIops")] = None
    """Operations a second, for a Hyperdisk."""
    provisioned_throughput: Annotated[int | None, _new_disk("provisionedThroughput")] = None
    """MiB a second, for a Hyperdisk."""
    disk_encryption_key: DiskEncryptionKey | None = None
    """Encrypt the disk with a key of yours."""


class Disk(BootDisk):
    boot: bool | None = None
    """Whether the VM boots from it. The first disk does, and no other."""
    source_image: Annotated[
        str | None, _new_disk("sourceImage"), Flag.DEFAULTED, Parse(image), EqualBy(relative)
    ] = None
    """The image of a new disk. Default, for the boot disk of a TPU or A4X VM: Ubuntu with its drivers."""
    source_snapshot: Annotated[str | None, _new_disk("sourceSnapshot"), Ref("snapshots", "global")] = None
    """The snapshot that a new disk is made from."""
    source: Annotated[str | None, _SOURCE, Parse(DISK.normalize), EqualBy(last)] = None
    """An existing disk to attach, instead of a new one."""
    mode: Annotated[str, Parse(values.disk_mode)] = "READ_WRITE"
    """"READ_WRITE" or "READ_ONLY". Several VMs can share a disk only read-only."""
    type: Annotated[str, ALWAYS_SENT, one_of("PERSISTENT", "SCRATCH")] = "PERSISTENT"
    """"PERSISTENT", or "SCRATCH" for a local SSD."""
    auto_delete: bool | None = None
    """Delete the disk with its VM. Default: true for a new disk, false for an existing one."""
    device_name: Annotated[str | None, ServerDefault(lambda name, _: name.startswith("persistent-disk-"))] = (
        None
    )
    """Its name under /dev/disk/by-id/google-."""
    interface: Annotated[str | None, one_of("NVME", "SCSI"), ServerDefault()] = None
    """"NVME" or "SCSI". Default: chosen by Google."""
    labels: Annotated[PlainLabels, _new_disk("labels")] = {}
    """Labels for a new disk."""

    @rule("auto_delete")
    def _one_origin(self, diags: Diagnostics) -> None:
        if self.auto_delete is None:
            self.auto_delete = self.source is None
        new = ("source_image", "source_snapshot", "disk_type", "disk_size_gb")
        given = [name for name in new if getattr(self, name) is not None]
        if self.source is not None and given:
            diags.error(given[0], "it describes a new disk, but source names an existing one; keep one")
        elif self.source_image is not None and self.source_snapshot is not None:
            diags.error("source_snapshot", "it excludes source_image; keep only one of the two")


class AccessConfig(Block):
    network_tier: Annotated[str | None, one_of("PREMIUM", "STANDARD"), server_default("PREMIUM")] = None
    """"PREMIUM" or "STANDARD". Default: the project's."""


class AliasIpRange(Block):
    ip_cidr_range: str
    """The size of each VM's range, such as "/24"."""
    subnetwork_range_name: str | None = None
    """The secondary range that it comes from."""


class NetworkInterface(Block):
    hints: ClassVar[dict[str, str]] = {
        "enable_external_ips": 'say "access_configs": [{}]',
        "subnetwork_project": "give the subnetwork's full path",
    }

    network: Annotated[str | None, NETWORK, ServerDefault(is_default_network)] = None
    """The VPC network. Default: the subnetwork's, or "default"."""
    subnetwork: Annotated[str | None, SUBNETWORK] = None
    """The subnetwork. A network in custom mode needs one."""
    nic_type: Annotated[
        str | None, Flag.DEFAULTED, one_of("GVNIC", "VIRTIO_NET", "IDPF", "MRDMA", "IRDMA")
    ] = None
    """"GVNIC", "VIRTIO_NET", "IDPF", "MRDMA" or "IRDMA". Default: one that the machine type takes."""
    access_configs: list[AccessConfig] = []
    """`[{}]` gives each VM a public address. Without one it needs Cloud NAT or Private Google Access."""
    alias_ip_ranges: list[AliasIpRange] = []
    """Further addresses for each VM."""
    stack_type: Annotated[str, one_of("IPV4_ONLY", "IPV4_IPV6", "IPV6_ONLY")] = "IPV4_ONLY"
    """"IPV4_ONLY", "IPV4_IPV6" or "IPV6_ONLY"."""
    queue_count: int | None = None
    """Receive and transmit queues."""


class GuestAccelerator(Block):
    type: Annotated[str, Api("acceleratorType"), SHORT_NAME]
    """Such as "nvidia-h100-80gb"."""
    count: Annotated[int, Api("acceleratorCount"), Parse(values.between(1, 64))]
    """How many each VM has."""


class Scheduling(Block):
    provisioning_model: Annotated[str | None, one_of(*MODELS.values()), ServerDefault()] = None
    """"STANDARD", "SPOT", "RESERVATION_BOUND" or "FLEX_START". Default: by `capacity`."""
    instance_termination_action: Annotated[str | None, one_of("STOP", "DELETE"), ServerDefault()] = None
    """"STOP" or "DELETE", when Google ends a VM. Default: by `capacity`."""
    on_host_maintenance: Annotated[str | None, one_of("TERMINATE", "MIGRATE"), ServerDefault()] = None
    """"TERMINATE" or "MIGRATE". Default: "TERMINATE" wherever Google cannot migrate the VM."""
    automatic_restart: Annotated[bool | None, ServerDefault()] = None
    """Restart a VM after a host error. Default: true, except for spot VMs."""
    preemptible: Annotated[bool | None, ServerDefault()] = None
    """The older form of spot, with a limit of 24 hours."""
    max_run_duration: Duration | None = None
    """The API's own way to say `max_run_duration`."""
    host_error_timeout_seconds: Annotated[int | None, Parse(values.between(90, 330))] = None
    """How long a host may be silent before it counts as failed."""


class SpecificReservation(Block):
    key: Annotated[str, ALWAYS_SENT] = RESERVATION_KEY
    """The label that picks the reservation. Default: its name."""
    values: Annotated[list[str], RESERVATION]
    """The reservation."""


class ReservationAffinity(Block):
    type: Annotated[
        str,
        Api("consumeReservationType"),
        one_of("ANY_RESERVATION", "NO_RESERVATION", "SPECIFIC_RESERVATION"),
    ]
    """"ANY_RESERVATION", "NO_RESERVATION" or "SPECIFIC_RESERVATION"."""
    specific_reservation: Annotated[SpecificReservation | None, Api("")] = None
    """The API's own way to say `reservation`."""

    @rule()
    def _named_if_specific(self, diags: Diagnostics) -> None:
        if (self.type == "SPECIFIC_RESERVATION") != (self.specific_reservation is not None):
            diags.error("type", 'specific_reservation and "SPECIFIC_RESERVATION" go together', self.type)


class VmServiceAccount(Block):
    email: Annotated[str, ALWAYS_SENT, Parse(values.email)] = "default"
    """The account that VMs act as. Default: the project's Compute Engine account."""
    scopes: Annotated[list[str], ALWAYS_SENT, Flag.UNORDERED, Parse(values.scope)] = [
        values.scope("cloud-platform")
    ]
    """OAuth scopes, as URLs or gcloud's aliases. Default: cloud-platform."""

    @rule()
    def _some_scope(self, diags: Diagnostics) -> None:
        if not self.scopes:
            diags.error("scopes", "an account without scopes can do nothing; leave out one or both", [])


class ShieldedVm(Block):
    enable_secure_boot: bool = False
    """Boot only signed software."""
    enable_vtpm: Annotated[bool, ALWAYS_SENT] = True
    """Give each VM a virtual TPM."""
    enable_integrity_monitoring: Annotated[bool, ALWAYS_SENT] = True
    """Compare each boot with a baseline."""


class AdvancedMachineFeatures(Block):
    threads_per_core: Annotated[int | None, Parse(values.between(1, 2))] = None
    """1 turns off simultaneous multithreading."""
    visible_core_count: int | None = None
    """How many physical cores the VM sees."""
    enable_nested_virtualization: bool = False
    """Let the VM run VMs."""


class NetworkPerformanceConfig(Block):
    total_egress_bandwidth_tier: Annotated[str, one_of("DEFAULT", "TIER_1")] = "DEFAULT"
    """"DEFAULT" or "TIER_1"."""
