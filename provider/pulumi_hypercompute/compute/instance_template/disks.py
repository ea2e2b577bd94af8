"""The disks of an instance template, under pulumi-gcp's names."""

import base64
from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, EqualBy, Flag, Parse, ServerDefault
from ...core.schema.mapper import ALWAYS_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import DISK, Ref, last, relative
from ...core.schema.unknown import UNKNOWN
from ..shared.spec import API_WORD, POLICY, SHORT_NAME, PlainLabels, one_of
from .images import IMAGE


def _new_disk(name: str, **options: Any) -> Api:
    return Api(f"initializeParams.{name}", **options)


# A template names a zonal disk without its path.
_SOURCE = Api(encode=lambda disk: last(disk) if "/zones/" in f"/{disk}" else disk)
_KMS_KEY = Api("kmsKeyName"), EqualBy(lambda name: relative(name).partition("/cryptoKeyVersions/")[0])
_FEATURES = Api(
    encode=lambda features: [{"type": feature} for feature in features],
    decode=lambda features: [feature.get("type", "") for feature in features],
)
_STORAGE_POOL = Parse(Ref("storagePools", "zones").normalize)


def _existing_disk(disk: str) -> tuple[bool, str]:
    """Whether it is a regional disk, and its name."""
    return "/regions/" in f"/{disk}", last(disk)


def _key_of(size: int) -> Parse:
    def normalize(value: Any) -> str:
        try:
            if len(base64.b64decode(key := values.text(value), validate=True)) == size:
                return key
        except ValueError:
            pass
        raise ValueError(f"give a key of {size * 8} bits, in base64")

    return Parse(normalize)


class DiskEncryptionKey(Block):
    hints: ClassVar[dict[str, str]] = dict.fromkeys(
        ("raw_key", "rsa_encrypted_key"), "Google does not keep such a key for a group; use kms_key_self_link"
    )

    kms_key_self_link: Annotated[str, *_KMS_KEY]
    """The Cloud KMS key."""
    kms_key_service_account: Annotated[str | None, Parse(values.email)] = None
    """The account that uses the key. Default: Compute Engine's service agent."""


class SourceEncryptionKey(Block):
    kms_key_self_link: Annotated[str | None, *_KMS_KEY] = None
    """The Cloud KMS key."""
    kms_key_service_account: Annotated[str | None, Parse(values.email)] = None
    """The account that uses the key. Default: Compute Engine's service agent."""
    raw_key: Annotated[str | None, Flag.SENSITIVE, Flag.SECRET, _key_of(32)] = None
    """A 256-bit key of your own, in base64. It makes `disks` a secret. Google has deprecated it."""
    rsa_encrypted_key: Annotated[str | None, Flag.SENSITIVE, Flag.SECRET, _key_of(256)] = None
    """The same, wrapped with Google's RSA certificate."""

    @rule()
    def _one_key(self, diags: Diagnostics) -> None:
        keys = (self.kms_key_self_link, self.raw_key, self.rsa_encrypted_key)
        if sum(key is not None for key in keys if key is not UNKNOWN) > 1 or all(key is None for key in keys):
            diags.error("", "give exactly one of kms_key_self_link, raw_key and rsa_encrypted_key")
        elif self.kms_key_self_link is None:
            diags.warn(
                "",
                "Google does not keep a key of your own in a template, so a group cannot create this disk; "
                "use kms_key_self_link",
            )


class BootDisk(Block):
    hints: ClassVar[dict[str, str]] = {"size_gb": 'did you mean "disk_size_gb"?'}

    disk_type: Annotated[str | None, _new_disk("diskType", decode=last), Flag.DEFAULTED, SHORT_NAME] = None
    """Such as "hyperdisk-balanced". Default: one that the machine type takes."""
    disk_size_gb: Annotated[int | None, _new_disk("diskSizeGb"), Parse(values.between(1, 2**18))] = None
    """The size. Default: that of the image, but at least 100 for the boot disk of a VM with accelerators."""
    provisioned_iops: Annotated[int | None, _new_disk("provisionedIops")] = None
    """Operations a second, for a Hyperdisk."""
    provisioned_throughput: Annotated[int | None, _new_disk("provisionedThroughput")] = None
    """MiB a second, for a Hyperdisk."""
    disk_encryption_key: DiskEncryptionKey | None = None
    """Encrypt the disk with a key of yours."""


class Disk(BootDisk):
    boot: bool | None = None
    """Whether the VM boots from it. The first disk does, and no other."""
    source_image: Annotated[str | None, _new_disk("sourceImage"), Flag.DEFAULTED, IMAGE] = None
    """The image of a new disk: a path, or "PROJECT/NAME" or a name, which is looked up as an image and as a
    family. Default, for the boot disk of a VM with accelerators: Ubuntu with its drivers."""
    source_image_encryption_key: Annotated[
        SourceEncryptionKey | None, _new_disk("sourceImageEncryptionKey")
    ] = None
    """The key that the image is encrypted with."""
    source_snapshot: Annotated[str | None, _new_disk("sourceSnapshot"), Ref("snapshots", "global")] = None
    """The snapshot that a new disk is made from."""
    source_snapshot_encryption_key: Annotated[
        SourceEncryptionKey | None, _new_disk("sourceSnapshotEncryptionKey")
    ] = None
    """The key that the snapshot is encrypted with."""
    source: Annotated[str | None, _SOURCE, Parse(DISK.normalize), EqualBy(_existing_disk)] = None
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
    disk_name: Annotated[str | None, _new_disk("diskName"), SHORT_NAME] = None
    """The name of a new disk, which suits one VM only. Default: the VM's name."""
    architecture: Annotated[str | None, _new_disk("architecture"), one_of("X86_64", "ARM64")] = None
    """"X86_64" or "ARM64". Default: the image's."""
    guest_os_features: Annotated[list[str], _FEATURES, Flag.UNORDERED, API_WORD] = []
    """Features of the operating system, such as "GVNIC", on top of the image's."""
    resource_policies: Annotated[
        str | None, _new_disk("resourcePolicies", listed=True, encode=last), POLICY
    ] = None
    """A snapshot schedule for a new disk."""
    resource_manager_tags: Annotated[dict[str, str], _new_disk("resourceManagerTags")] = {}
    """Tags for a new disk, as {"tagKeys/ID": "tagValues/ID"}."""
    storage_pool: Annotated[str | None, _new_disk("storagePool"), _STORAGE_POOL, EqualBy(last)] = None
    """The Hyperdisk storage pool that a new disk is created in."""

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
