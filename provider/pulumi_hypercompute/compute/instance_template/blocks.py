"""The smaller blocks of an instance template, under pulumi-gcp's names."""

from typing import Annotated

from ...core.schema import values
from ...core.schema.fields import Block, Flag, Keys, Parse
from ...core.schema.mapper import ALWAYS_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.scopes import ROOT, SCOPE, ScopedAccount
from ..shared.spec import API_WORD, SHORT_NAME, one_of

Metadata = Annotated[dict[str, str], Flag.SENSITIVE, Keys(values.metadata_key), Parse(values.verbatim)]
Tags = Annotated[list[str], Flag.UNORDERED, Parse(values.network_tag)]


METADATA_ITEMS = Api(
    "metadata.items",
    encode=lambda metadata: [{"key": key, "value": value} for key, value in metadata.items()],
    decode=lambda items: {item["key"]: item.get("value", "") for item in items},
)


class GuestAccelerator(Block):
    type: Annotated[str, Api("acceleratorType"), SHORT_NAME]
    """Such as "nvidia-h100-80gb"."""
    count: Annotated[int, Api("acceleratorCount"), Parse(values.between(0, 64))]
    """How many each VM has. An entry with 0 is left out."""


class VmServiceAccount(ScopedAccount):
    email: Annotated[str, ALWAYS_SENT, Parse(values.email)] = "default"
    """The account that VMs act as. Default: the project's Compute Engine account."""
    scopes: Annotated[list[str], ALWAYS_SENT, Flag.UNORDERED, SCOPE] = [ROOT + "cloud-platform"]
    """OAuth scopes, as URLs or gcloud's aliases. Default: cloud-platform."""

    @rule()
    def _some_scope(self, diags: Diagnostics) -> None:
        if not self.scopes:
            diags.warn(
                "scopes", "without scopes the VMs can call no Google API; the default is cloud-platform", []
            )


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
    enable_uefi_networking: bool = False
    """Let the firmware use the network."""
    performance_monitoring_unit: Annotated[str | None, one_of("ARCHITECTURAL", "STANDARD", "ENHANCED")] = None
    """Which of the CPU's counters the VM sees: "ARCHITECTURAL", "STANDARD" or "ENHANCED"."""
    turbo_mode: Annotated[str | None, API_WORD] = None
    """"ALL_CORE_MAX" holds every core at its all-core turbo frequency."""


class ConfidentialInstanceConfig(Block):
    enable_confidential_compute: bool = False
    """Encrypt the VM's memory, with AMD SEV unless a type is given."""
    confidential_instance_type: Annotated[str | None, API_WORD] = None
    """Such as "SEV", "SEV_SNP" or "TDX"."""

    def technology(self) -> str | None:
        return self.confidential_instance_type or ("SEV" if self.enable_confidential_compute else None)


class WorkloadIdentityConfig(Block):
    identity: str | None = None
    """The managed workload identity of the VMs."""
    identity_certificate_enabled: bool = False
    """Give each VM a certificate for that identity."""


class NetworkPerformanceConfig(Block):
    total_egress_bandwidth_tier: Annotated[str, one_of("DEFAULT", "TIER_1")] = "DEFAULT"
    """"DEFAULT" or "TIER_1"."""
