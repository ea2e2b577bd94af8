"""An instance template."""

import re
from typing import Annotated, ClassVar, Self

from ...catalog import machines
from ...core.schema import values
from ...core.schema.differ import Differ, Difference, managed_fields_of, state_only
from ...core.schema.fields import Flag, Parse
from ...core.schema.mapper import NOT_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import SUBNETWORK, Location, last
from ...core.schema.spec import with_default_labels
from ...core.schema.unknown import UNKNOWN
from ..shared.spec import (
    CAPACITY,
    MODELS,
    POLICY,
    RESERVATION,
    ComputeSpec,
    Duration,
    ImmutableSpec,
    RunDuration,
    check_run_length,
    configured_region,
    local_reservation,
)
from .blocks import (
    METADATA_ITEMS,
    AdvancedMachineFeatures,
    Disk,
    GuestAccelerator,
    Metadata,
    NetworkInterface,
    NetworkPerformanceConfig,
    PlainLabels,
    ReservationAffinity,
    Scheduling,
    ShieldedVm,
    SpecificReservation,
    Tags,
    VmServiceAccount,
)

STARTUP_SCRIPT = "startup-script"
_TERMINATION_ACTIONS = {"SPOT": "STOP", "RESERVATION_BOUND": "DELETE", "FLEX_START": "DELETE"}


class InstanceTemplateSpec(ImmutableSpec):
    """A global or regional instance template, from which a group creates its VMs.

    It cannot be changed. A generated name holds a hash of its content, so an edit makes a new template,
    points its groups at that, and then deletes the old one.
    """

    noun: ClassVar[str] = "instance template"
    collection: ClassVar[str] = "instanceTemplates"
    always_known: ClassVar[tuple[str, ...]] = (*ComputeSpec.always_known, "capacity", "self_link")
    hints: ClassVar[dict[str, str]] = {
        "name_prefix": "leave it out: a generated name starts with the logical name",
        "startup_script": 'did you mean "metadata_startup_script"?',
        "source_image": 'say disks=[{"source_image": ...}]',
        "network": 'say network_interfaces=[{"network": ...}]',
        "properties": "give its keys, such as machine_type, as arguments of their own",
        "zone": "a template is global, or regional with region=",
    }

    region: Annotated[str | None, NOT_SENT, Parse(values.region), Flag.IN_ID] = None
    """The region of a regional template. Left unset, the template is global."""
    machine_type: Annotated[str, Parse(machines.normalize)]
    """Such as "ct6e-standard-4t" or "a3-highgpu-8g"."""
    capacity: Annotated[str | None, NOT_SENT, CAPACITY] = None
    """"on-demand", "spot", "reserved" or "flex-start". It fills in `scheduling` and `reservation_affinity`.
    Default: what the other arguments imply, else "on-demand"."""
    reservation: Annotated[str | None, NOT_SENT, RESERVATION] = None
    """The reservation to use: a name or a path, down to a block or sub-block if you like."""
    max_run_duration: RunDuration = None
    """How long each VM runs before Google deletes it, such as "4h". Flex-start needs it."""
    disks: list[Disk] = []
    """The boot disk, then any others. TPU and A4X machine types have a default."""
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

    def in_api_terms(self) -> Self:
        """The same template, with this library's shorthands expanded into the API's own fields."""
        given, limit = self.scheduling, self.scheduling.max_run_duration
        if self.max_run_duration is not None:
            limit = Duration(seconds=values.seconds(self.max_run_duration))
        # The API's own way to name a reservation, or to say "preemptible", leaves the model as it is.
        standard = given.preemptible or (self.capacity == "reserved" and self.reservation is None)
        model = given.provisioning_model or MODELS.get("" if standard else self.capacity or "", "STANDARD")
        preemptible = model == "SPOT" or bool(given.preemptible)
        cannot_migrate = (
            model != "STANDARD" or preemptible or self.guest_accelerators or machines.chips(self.machine_type)
        )
        scheduling = given.replace(
            provisioning_model=model,
            instance_termination_action=given.instance_termination_action
            or _TERMINATION_ACTIONS.get(model, "DELETE" if limit else None),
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

    def customize_diff(self, current: Self, changes: list[Difference]) -> list[Difference]:
        changes = [change for change in changes if not _is_attribution(change)]
        if not changes or any(change.uncertain for change in changes):
            return changes
        before, after = current.in_api_terms(), self.in_api_terms()
        differ = Differ(self.location(), managed_fields_of(before))
        edited = {change.path[0] for change in differ.compare(before, after)}
        synonyms = (
            {"scheduling", "max_run_duration"},
            {"reservation_affinity", "reservation"},
            {"metadata", "metadata_startup_script"},
        )
        unchanged = {name for names in synonyms if not names & edited for name in names}
        return state_only(changes, lambda change: change.path[0] in unchanged)

    @rule("capacity")
    def _find_capacity(self, diags: Diagnostics) -> None:
        if self.capacity is None:
            self.capacity = self.implied_capacity()
            return
        model, implied = self.scheduling.provisioning_model, self.implied_capacity()
        if implied != self.capacity and (model is not None or implied != "on-demand"):
            source = "scheduling" if implied != "reserved" or model else "a named reservation"
            diags.error("capacity", f'{source} means "{implied}"; keep only one of the two', self.capacity)

    @rule()
    def _check_synonyms(self, diags: Diagnostics) -> None:
        for ours, theirs, other in (
            ("reservation", "reservation_affinity", lambda: self.reservation_affinity),
            ("max_run_duration", "scheduling.max_run_duration", lambda: self.scheduling.max_run_duration),
            (
                "metadata_startup_script",
                f"metadata.{STARTUP_SCRIPT}",
                lambda: self.metadata.get(STARTUP_SCRIPT),
            ),
        ):
            with diags.if_known():
                if getattr(self, ours) is not None and other() is not None:
                    diags.error(ours, f"it excludes {theirs}; keep only one of the two")

    @rule()
    def _check_capacity(self, diags: Diagnostics) -> None:
        limit = self.scheduling.max_run_duration
        written = self.max_run_duration if limit is None else limit.seconds
        check_capacity(diags, self.machine_type, self.capacity, self.named_reservation(), written)

    @rule()
    def _check_scheduling(self, diags: Diagnostics) -> None:
        given, unset = self.scheduling, self.replace(scheduling=Scheduling(), metadata={})
        with diags.if_known():
            if given.automatic_restart and self.capacity == "spot":
                diags.error("scheduling.automatic_restart", "Google does not restart spot VMs; drop it", True)
        if given.on_host_maintenance == "MIGRATE" != unset.in_api_terms().scheduling.on_host_maintenance:
            fix = 'Google cannot migrate these VMs; use "TERMINATE"'
            diags.error("scheduling.on_host_maintenance", fix, "MIGRATE")

    @rule()
    def _complete_disks(self, diags: Diagnostics) -> None:
        if not self.disks:
            self.disks = [Disk(auto_delete=True)]
            diags.defaulted.update(("disks.0.source_image", "disks.0.disk_type"))
        for index, disk in enumerate(self.disks):
            with diags.if_known():
                if disk.boot not in (None, index == 0):
                    fix = "the first disk is the boot disk, and no other; reorder them"
                    diags.error(f"disks.{index}.boot", fix, disk.boot)
                disk.boot = index == 0
                if disk.source is None:
                    self._complete_new_disk(disk, diags.at("disks", str(index)))

    def _complete_new_disk(self, disk: Disk, diags: Diagnostics) -> None:
        family = machines.family(self.machine_type)
        if disk.boot and disk.source_image is None and disk.source_snapshot is None:
            disk.source_image = family.image
            if disk.source_image is None:
                diags.error("source_image", f"{self.machine_type} has no default; name the image to boot")
        if disk.disk_type is None:
            disk.disk_type = "local-ssd" if disk.type == "SCRATCH" else family.boot_disk_type
        elif disk.boot and not disk.disk_type.startswith((family.boot_disk_type or "").partition("-")[0]):
            advice = f'Google documents "{family.boot_disk_type}" for {self.machine_type}'
            diags.warn("disk_type", f"{advice}; it is sent as written", disk.disk_type)

    @rule()
    def _complete_interfaces(self, diags: Diagnostics) -> None:
        if not self.network_interfaces:
            self.network_interfaces = [NetworkInterface()]
            diags.defaulted.add("network_interfaces.0.nic_type")
        for index, nic in enumerate(self.network_interfaces):
            with diags.if_known():
                if nic.nic_type is None:
                    nic.nic_type = machines.family(self.machine_type).nic_type
            with diags.if_known():
                if nic.subnetwork:
                    nic.subnetwork = self._located(nic.subnetwork, diags.at("network_interfaces", str(index)))
        if machines.is_a4x(self.machine_type) and len(self.network_interfaces) < 2:
            diags.warn("network_interfaces", "Google documents two for A4X, each on a network of its own")

    def _located(self, subnetwork: str, diags: Diagnostics) -> str:
        region = SUBNETWORK.location_of(subnetwork)
        if self.region and region not in (None, self.region):
            diags.error("subnetwork", f"it is not in {self.region}; move one of the two", subnetwork)
        if region or self.region:
            return subnetwork
        if (region := configured_region(diags)) is None:
            fix = f"a global template needs its region; say regions/REGION/subnetworks/{subnetwork}"
            diags.error("subnetwork", fix, subnetwork)
        return f"regions/{region}/subnetworks/{subnetwork}"

    @rule()
    def _check_placement(self, diags: Diagnostics) -> None:
        if self.resource_policies is not None and machines.is_tpu(self.machine_type):
            fix = "TPUs take no placement policy; give the group a workload policy"
            diags.error("resource_policies", fix, self.resource_policies)

    @rule()
    def _add_default_labels(self, diags: Diagnostics) -> None:
        self.labels = with_default_labels(self.labels, diags)


def _is_attribution(change: Difference) -> bool:
    """Whether it concerns only the label that Terraform or pulumi-gcp puts on all that it makes."""
    added = change.new is None and change.path[0] == "labels"
    return added and re.fullmatch(r"goog-\w+-provisioned", change.path[-1]) is not None


def check_capacity(
    diags: Diagnostics,
    machine_type: str,
    capacity: str | None,
    reservation: str | None,
    run: str | int | None,
) -> None:
    """Reports a kind of capacity that lacks what it needs, or that the machine type does not come in."""
    with diags.if_known():
        if capacity != "reserved" and machines.is_a4x(machine_type):
            fix = f'{machine_type} comes only from a reservation; pass capacity="reserved" and reservation='
            diags.error("capacity", fix, capacity)
    if capacity == "reserved" and reservation is None:
        diags.error("reservation", 'capacity "reserved" needs one; give the name of the reservation')
    if capacity == "flex-start":
        if run is None:
            diags.error("max_run_duration", 'capacity "flex-start" needs one; give "10m" to "7d"')
        elif run is not UNKNOWN:
            check_run_length(diags, "max_run_duration", values.seconds(run), run)
