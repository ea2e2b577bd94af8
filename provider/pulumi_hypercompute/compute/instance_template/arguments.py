"""The arguments of an instance template, and what they mean in the API's terms."""

from typing import Annotated, Self

from ...catalog import machines
from ...catalog.capacity import KINDS
from ...core.schema import values
from ...core.schema.fields import Change, Flag, Parse
from ...core.schema.mapper import NOT_SENT, Api
from ...core.schema.references import Location, last
from ..shared.spec import (
    CAPACITY,
    MODELS,
    POLICY,
    RESERVATION,
    Duration,
    ImmutableSpec,
    PlainLabels,
    RunDuration,
    local_reservation,
    one_of,
)
from .blocks import (
    METADATA_ITEMS,
    AdvancedMachineFeatures,
    ConfidentialInstanceConfig,
    GuestAccelerator,
    Metadata,
    NetworkPerformanceConfig,
    ShieldedVm,
    Tags,
    VmServiceAccount,
    WorkloadIdentityConfig,
)
from .disks import Disk
from .interfaces import NetworkInterface
from .scheduling import ReservationAffinity, Scheduling, SpecificReservation

STARTUP_SCRIPT = "startup-script"
_PREFIX = values.matching(
    r"[a-z][-a-z0-9]{0,53}", "give at most 54 lower-case letters, digits and hyphens, starting with a letter"
)
_TERMINATION_ACTIONS = {kind.provisioning_model: kind.termination_action for kind in KINDS.values()}


class TemplateArguments(ImmutableSpec):
    name_prefix: Annotated[str | None, NOT_SENT, Parse(_PREFIX), Flag.IN_ID] = None
    """How a generated name starts. Default: with the logical name."""
    region: Annotated[str | None, NOT_SENT, Parse(values.region), Flag.IN_ID] = None
    """The region of a regional template. Left unset, the template is global."""
    machine_type: Annotated[str, Parse(machines.normalize)]
    """Such as "ct6e-standard-4t" or "a3-highgpu-8g"."""
    capacity: Annotated[str | None, NOT_SENT, CAPACITY] = None
    """"on-demand", "spot", "reserved" or "flex-start". It fills in `scheduling` and `reservation_affinity`.
    Default: what the other arguments imply, else "on-demand"."""
    reservation: Annotated[str | None, NOT_SENT, RESERVATION] = None
    """The reservation to use: a name or a path, down to a block or sub-block if you like. Say its kind in
    `scheduling.provisioning_model`: "STANDARD" for an ordinary one, or "RESERVATION_BOUND" (the default) for
    one that is dense or in calendar mode."""
    max_run_duration: RunDuration = None
    """How long each VM runs before Google deletes it, such as "4h". Flex-start needs it."""
    disks: list[Disk] = []
    """The boot disk, then any others. Machine types with accelerators have a default."""
    boot_disk_size_gb: Annotated[int | None, NOT_SENT, Change.NEVER, Flag.COMPUTED] = None
    """The size that the boot disk gets by default. None if it has its image's, or one that was given."""
    network_interfaces: list[NetworkInterface] = []
    """Default: one on the "default" network, with no public address."""
    guest_accelerators: list[GuestAccelerator] = []
    """GPUs to attach, where the machine type does not bring its own."""
    metadata: Annotated[Metadata, METADATA_ITEMS] = {}
    """VM metadata."""
    metadata_startup_script: Annotated[str | None, NOT_SENT, Flag.SENSITIVE, Parse(values.verbatim)] = None
    """A script that each VM runs as it boots: the metadata key "startup-script"."""
    labels: PlainLabels = {}
    """Labels for the VMs, on top of `gcp:defaultLabels`."""
    tags: Annotated[Tags, Api("tags.items")] = []
    """Network tags, for firewall rules."""
    service_account: Annotated[VmServiceAccount | None, Api("serviceAccounts", listed=True)] = None
    """Who the VMs act as. Left unset, they have no account."""
    scheduling: Scheduling = Scheduling()
    """The API's own settings behind `capacity`."""
    reservation_affinity: ReservationAffinity | None = None
    """Which reservations the VMs may use."""
    resource_policies: Annotated[str | None, Api(listed=True, encode=last), POLICY] = None
    """A placement policy for the VMs. A workload policy goes on the group instead."""
    shielded_instance_config: ShieldedVm = ShieldedVm()
    """Shielded VM options."""
    advanced_machine_features: AdvancedMachineFeatures = AdvancedMachineFeatures()
    """CPU options."""
    network_performance_config: NetworkPerformanceConfig = NetworkPerformanceConfig()
    """The bandwidth tier."""
    can_ip_forward: bool = False
    """Let VMs send and receive packets for other addresses."""
    min_cpu_platform: str | None = None
    """The oldest CPU platform that will do."""
    instance_description: Annotated[str, Api("description"), Parse(values.verbatim)] = ""
    """Free text for each VM."""
    resource_manager_tags: dict[str, str] = {}
    """Tags for the VMs, as {"tagKeys/ID": "tagValues/ID"}."""
    confidential_instance_config: ConfidentialInstanceConfig = ConfidentialInstanceConfig()
    """Confidential VM options."""
    workload_identity_config: WorkloadIdentityConfig = WorkloadIdentityConfig()
    """A managed workload identity for the VMs."""
    key_revocation_action_type: Annotated[str, one_of("NONE", "STOP")] = "NONE"
    """"STOP" shuts a VM down when the Cloud KMS key of one of its disks is revoked."""

    def location(self) -> Location:
        return Location(self.project or "", self.region)

    def implied_capacity(self) -> str:
        """The capacity that the arguments other than `capacity` stand for."""
        model = self.scheduling.provisioning_model
        if model not in (None, "STANDARD"):
            return next((name for name, known in MODELS.items() if known == model), str(model))
        if self.scheduling.preemptible:
            return "spot"
        return "on-demand" if self.named_reservation() is None else "reserved"

    def named_reservation(self) -> str | None:
        specific = self.reservation_affinity and self.reservation_affinity.specific_reservation
        return specific.values[0] if specific and specific.values else self.reservation

    def provisioning_model(self) -> str:
        # The API's own way to name a reservation, or to say "preemptible", leaves the model as it is.
        given = self.scheduling
        standard = given.preemptible or (self.capacity == "reserved" and self.reservation is None)
        return given.provisioning_model or MODELS.get("" if standard else self.capacity or "", "STANDARD")

    def stops_for_maintenance(self) -> bool:
        """Whether something other than the machine type rules out live migration."""
        attached = any(accelerator.count for accelerator in self.guest_accelerators)
        return attached or self.provisioning_model() != "STANDARD" or bool(self.scheduling.preemptible)

    def in_api_terms(self) -> Self:
        """The same template, with this library's shorthands expanded into the API's own fields."""
        given, limit = self.scheduling, self.scheduling.max_run_duration
        if self.max_run_duration is not None:
            limit = Duration(seconds=values.seconds(self.max_run_duration))
        model = self.provisioning_model()
        preemptible = model == "SPOT" or bool(given.preemptible)
        # A machine type that the table lacks may have accelerators, and then only TERMINATE works.
        cannot_migrate = (
            self.stops_for_maintenance()
            or not machines.family(self.machine_type).migrates
            or self.confidential_instance_config.technology()
        )
        scheduling = given.replace(
            provisioning_model=model,
            instance_termination_action=given.instance_termination_action
            or _TERMINATION_ACTIONS.get(model)
            or ("DELETE" if limit or given.termination_time else None),
            on_host_maintenance=given.on_host_maintenance or ("TERMINATE" if cannot_migrate else "MIGRATE"),
            automatic_restart=not preemptible if given.automatic_restart is None else given.automatic_restart,
            preemptible=preemptible,
            max_run_duration=limit,
        )
        script = (
            {} if self.metadata_startup_script is None else {STARTUP_SCRIPT: self.metadata_startup_script}
        )
        return self.replace(
            scheduling=scheduling,
            reservation_affinity=self._affinity(model),
            metadata={**self.metadata, **script},
            **dict.fromkeys(("reservation", "max_run_duration", "metadata_startup_script")),
        )

    def _affinity(self, model: str) -> ReservationAffinity | None:
        affinity = self.reservation_affinity
        if self.reservation is not None:
            specific = SpecificReservation(values=[self.reservation])
            affinity = ReservationAffinity(type="SPECIFIC_RESERVATION", specific_reservation=specific)
        if affinity is None:
            flexible_gpus = model == "FLEX_START" and not machines.is_tpu(self.machine_type)
            return ReservationAffinity(type="NO_RESERVATION") if flexible_gpus else None
        if named := affinity.specific_reservation:
            names = [local_reservation(name, self.project) for name in named.values]
            return affinity.replace(specific_reservation=named.replace(values=names))
        return None if affinity.type == "ANY_RESERVATION" else affinity
