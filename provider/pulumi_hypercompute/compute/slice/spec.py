"""The arguments of the AcceleratorSlice component, validated together before any child is made."""

from typing import Annotated, Any, ClassVar

from ...catalog import machines, shapes
from ...core.schema import values
from ...core.schema.fields import Block, Change, Flag, Parse
from ...core.schema.names import Naming
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import DISK, SUBNETWORK, region_of
from ...core.schema.spec import DELETION_POLICY, DESIRED_STATE, Adopt, WaitUntil, configured
from ...core.schema.unknown import UNKNOWN
from ..instance_group.blocks import BASE_NAME
from ..instance_template.blocks import Metadata, ShieldedVm, Tags, VmServiceAccount
from ..instance_template.disks import BootDisk, Disk
from ..instance_template.images import image
from ..instance_template.interfaces import NetworkInterface
from ..instance_template.scheduling import ReservationAffinity, Scheduling
from ..instance_template.spec import STARTUP_SCRIPT, check_capacity
from ..shared.spec import (
    CAPACITY,
    POLICY,
    RESERVATION,
    PlainLabels,
    RunDuration,
    check_region,
    one_of,
    zone_or_region,
)
from .fabric import Fabric
from .provisioning import Provisioning

SHAPE_ARGUMENTS = ("accelerator_type", "machine_type", "topology")


class SliceArguments(Block):
    """A slice of TPU or GPU VMs on Compute Engine: a workload policy, an instance template and a group.

    An edit that changes in place makes a new template and points the group at it. Running VMs are left alone.
    """

    hints: ClassVar[dict[str, str]] = {
        "spot": 'say capacity="spot"',
        "image": 'did you mean "source_image"?',
        "runtime_version": 'a slice boots an image; did you mean "source_image"?',
        "metadata_startup_script": 'did you mean "startup_script"?',
        "network": 'say network_interfaces=[{"network": ...}]',
        "subnetwork": 'say network_interfaces=[{"subnetwork": ...}]',
        "target_size": 'the shape or vm_count decides the size; desired_state="stopped" makes it 0',
        "hosts": 'did you mean "vm_count"?',
        "zones": "say region= and distribution_policy_zones=",
    }

    accelerator_type: str | None = None
    """Generation and size, such as "tpu7x-16", "v6e-64" or "v5p-4x4x8". Not an Output."""
    machine_type: Annotated[str | None, Parse(machines.normalize)] = None
    """With `vm_count` or `topology`, instead of `accelerator_type`: such as "a4-highgpu-8g". Not an
    Output."""
    topology: Annotated[str | None, Parse(shapes.normalize_topology)] = None
    """Chips along each axis, such as "4x4", or "1x72" for A4X. Not an Output."""
    vm_count: Annotated[int | None, Change.IN_PLACE, Parse(values.between(1, 2000))] = None
    """How many GPU VMs. With a `topology` it is not an Output, and for A4X it can ask for part of a block."""
    zone: Annotated[str | None, Parse(values.zone)] = None
    """The zone. Default: `gcp:zone`."""
    region: Annotated[str | None, Parse(values.region)] = None
    """Instead of `zone`: let Google pick one zone of this region."""
    distribution_policy_zones: Annotated[list[str], Parse(values.zone)] = []
    """The zones that Google may pick from."""
    capacity: Annotated[str | None, CAPACITY] = None
    """"on-demand", "spot", "reserved" or "flex-start". Default: what `reservation`, `scheduling` or
    `reservation_affinity` implies, else "on-demand"."""
    reservation: Annotated[str | None, RESERVATION] = None
    """The reservation to use: a name or a path, down to a block or sub-block if you like."""
    reservation_affinity: ReservationAffinity | None = None
    """The API's own way to say which reservations the VMs may use."""
    scheduling: Annotated[Scheduling, Change.IN_PLACE] = Scheduling()
    """The API's own settings behind `capacity`. An edit that changes the capacity or placement replaces."""
    max_topology_distance: Annotated[str | None, one_of("CLUSTER", "BLOCK", "SUBBLOCK")] = None
    """How far apart GPU VMs may be: "CLUSTER", "BLOCK" or "SUBBLOCK". Default: as close as Google can."""
    max_run_duration: Annotated[RunDuration, Change.IN_PLACE] = None
    """How long the VMs run before Google deletes them, such as "4h". Flex-start needs it."""
    desired_state: Annotated[str | None, Change.IN_PLACE, DESIRED_STATE] = None
    """"running" (the default), or "stopped", which deletes the VMs and keeps the rest."""
    wait_until: WaitUntil = "ready"
    """"ready", or "queued" to return once Google is looking for the capacity."""
    source_image: Annotated[str | None, Change.IN_PLACE, Parse(image)] = None
    """The image to boot. Default: Ubuntu with the drivers for the machine type."""
    boot_disk: Annotated[BootDisk, Change.IN_PLACE] = BootDisk()
    """The boot disk of each VM."""
    disks: Annotated[list[Disk], Change.IN_PLACE] = []
    """Further disks: new ones for each VM, or existing ones, which several hosts share read-only."""
    fabric: Annotated[Fabric | None, Change.IN_PLACE] = None
    """The subnetworks of GPU VMs, instead of `network_interfaces`. Each NIC gets the type and stack that its
    position needs."""
    network_interfaces: Annotated[list[NetworkInterface], Change.IN_PLACE] = []
    """Default: one on the "default" network, with no public address. Google refuses to move a group to
    another network."""
    startup_script: Annotated[str | None, Change.IN_PLACE, Flag.SENSITIVE, Parse(values.verbatim)] = None
    """A script that each VM runs as it boots."""
    metadata: Annotated[Metadata, Change.IN_PLACE] = {}
    """VM metadata."""
    labels: Annotated[PlainLabels, Change.IN_PLACE] = {}
    """Labels for the VMs, on top of `gcp:defaultLabels`."""
    tags: Annotated[Tags, Change.IN_PLACE] = []
    """Network tags, for firewall rules."""
    service_account: Annotated[VmServiceAccount | None, Change.IN_PLACE] = None
    """Who the VMs act as. Left unset, they have no account."""
    shielded_instance_config: Annotated[ShieldedVm, Change.IN_PLACE] = ShieldedVm()
    """Shielded VM options."""
    workload_policy: Annotated[str | None, POLICY] = None
    """A policy that somebody else owns. It is used, and never changed or deleted."""
    base_instance_name: Annotated[str | None, BASE_NAME] = None
    """How the names of VMs start. Default: the group's name."""
    name: Annotated[str | None, Parse(Naming().normalize)] = None
    """The group's name. Default: the logical name and a hash, the same on every retry."""
    project: Annotated[str | None, Parse(values.project)] = None
    """The Google Cloud project. Default: `gcp:project`."""
    adopt: Adopt = False
    """Take over the existing group called `name`, without a restart. Pass its `workload_policy` too. If there
    is none, True creates one with a warning, and "required" fails."""
    deletion_policy: Annotated[str, Change.LOCAL, DELETION_POLICY] = "DELETE"
    """"DELETE", "ABANDON" (forget the slice and leave it running) or "PREVENT" (refuse to delete it)."""

    def shape(self) -> shapes.Shape:
        """The shape of a slice with a topology, once its arguments have passed their checks."""
        return machines.shape_for(self.machine_type or "", self.topology or "", self.vm_count)

    def is_connected(self) -> bool:
        """Whether its VMs are joined by a topology, which takes a workload policy."""
        return self.topology is not None and self.shape().hosts > 1

    def provisioning(self) -> Provisioning:
        return Provisioning.of(
            self.machine_type or "",
            self.capacity,
            self.reservation,
            self.scheduling,
            self.reservation_affinity,
        )

    @rule("machine_type", "topology")
    def _find_shape(self, diags: Diagnostics) -> None:
        written, given = self.accelerator_type, self.machine_type
        if written is None and given is not None and self.topology is None and self.vm_count is not None:
            self.topology = machines.family(given).topology
            if self.topology is None:
                if machines.is_tpu(given):
                    fix = (
                        "a TPU slice's size follows from its shape; give accelerator_type or topology instead"
                    )
                    diags.error("vm_count", fix, self.vm_count)
                return
        if written is None and (given is None or self.topology is None):
            fix = 'give a type such as "v6e-16", or machine_type with vm_count or topology'
            diags.error("accelerator_type", fix)
            self.machine_type = UNKNOWN
            return
        typed = None if written is None else diags.normalize("accelerator_type", written, _of_type)
        if typed is not None:
            self.machine_type, self.topology = given or typed.machine_type, self.topology or typed.topology
        shape = diags.normalize("topology", self.topology, lambda _: _offered(self.shape()))
        if shape is UNKNOWN:
            self.machine_type = UNKNOWN
        elif typed and shape.accelerator_type != typed.accelerator_type:
            fact = f'{shape.machine_type} as {shape.topology} is "{shape.accelerator_type}"'
            diags.error("accelerator_type", f"{fact}; make the two agree", written)

    @rule()
    def _check_count(self, diags: Diagnostics) -> None:
        if self.topology is None or self.vm_count is None:
            return
        shape, partial = self.shape(), machines.is_a4x(self.machine_type or "")
        if self.vm_count > shape.hosts or (self.vm_count < shape.hosts and not partial):
            fact = f"{shape.accelerator_type} has {values.counted(shape.hosts, 'VM')}"
            diags.error(
                "vm_count", f"{fact}; {'give at most that' if partial else 'leave it out'}", self.vm_count
            )

    @rule()
    def _check_placement(self, diags: Diagnostics) -> None:
        for other in ("topology", "workload_policy"):
            if self.max_topology_distance is not None and getattr(self, other) is not None:
                diags.error("max_topology_distance", f"a slice with a {other} takes none; leave it out")

    @rule()
    def _check_fabric(self, diags: Diagnostics) -> None:
        if self.fabric is None:
            return
        with diags.if_known():
            if self.network_interfaces:
                diags.error("fabric", "it excludes network_interfaces; keep only one of the two")
        self.fabric.check(self.machine_type or "", diags.at("fabric"))

    @rule()
    def _find_location(self, diags: Diagnostics) -> None:
        if self.project is None:
            configured(diags, "project", values.project)
        self.zone, self.region = zone_or_region(diags, self.zone, self.region)

    @rule()
    def _check_regions(self, diags: Diagnostics) -> None:
        home = self.region or region_of(self.zone or "")
        for zone in self.distribution_policy_zones:
            if self.region is None or region_of(zone) != home:
                diags.error("distribution_policy_zones", f'it needs region="{region_of(zone)}"', zone)
        with diags.if_known():
            check_region(diags, "workload_policy", POLICY, self.workload_policy, home, "slice")
        for name in ("subnetworks", "rdma_subnetworks"):
            with diags.if_known():
                for index, each in enumerate(getattr(self.fabric, name) if self.fabric else ()):
                    check_region(diags, f"fabric.{name}.{index}", SUBNETWORK, each, home, "slice")
        for index, nic in enumerate(self.network_interfaces):
            check_region(
                diags, f"network_interfaces.{index}.subnetwork", SUBNETWORK, nic.subnetwork, home, "slice"
            )

    @rule()
    def _check_capacity(self, diags: Diagnostics) -> None:
        if self.reservation is not None and self.reservation_affinity is not None:
            diags.error("reservation", "it excludes reservation_affinity; keep only one of the two")
            return
        # Whether there is a reservation is known even where its name is not.
        named = self.replace(reservation="unknown") if self.reservation is UNKNOWN else self
        capacity, reservation = (found := named.provisioning()).capacity, found.reservation
        if reservation is not None and capacity != "reserved":
            diags.error("capacity", 'a reservation means "reserved"; keep only one of the two', capacity)
        limit = self.scheduling.max_run_duration
        run = self.max_run_duration if limit is None else limit.seconds
        check_capacity(diags, self.machine_type or "", capacity, reservation, run)

    @rule()
    def _check_script(self, diags: Diagnostics) -> None:
        if self.startup_script is not None and STARTUP_SCRIPT in self.metadata:
            diags.error("startup_script", f"it excludes metadata.{STARTUP_SCRIPT}; keep only one of the two")

    @rule()
    def _check_against_shape(self, diags: Diagnostics) -> None:
        if self.source_image is None and machines.family(self.machine_type or "").image is None:
            diags.error("source_image", f"{self.machine_type} has no default; name the image to boot")
        hosts: Any = self.shape().hosts if self.vm_count is None else self.vm_count
        if self.workload_policy is not None and self.topology is not None and not self.is_connected():
            diags.error("workload_policy", "a single host takes none; leave it out", self.workload_policy)
        for index, disk in enumerate(self.disks):
            with diags.if_known():
                if disk.boot:
                    diags.error(f"disks.{index}.boot", "use source_image and boot_disk for that", True)
                if disk.source is not None and disk.mode == "READ_WRITE" and hosts > 1:
                    why = f'{hosts} hosts cannot all write to one disk; use "READ_ONLY"'
                    diags.error(f"disks.{index}.mode", why, disk.mode)
                location = DISK.location_of(disk.source or "")
                if self.zone and location not in (None, self.zone, region_of(self.zone)):
                    why = f"a slice in {self.zone} cannot attach a disk from another zone"
                    diags.error(f"disks.{index}.source", why, disk.source)


def _of_type(accelerator_type: str) -> shapes.Shape:
    blocks = {block.accelerator_type: block for block in shapes.gpu_blocks()}
    shape = blocks.get(accelerator_type.lower()) or shapes.of_type(accelerator_type)
    if shape is None:
        similar = shapes.similar_type(accelerator_type.lower())
        aside = f', or did you mean "{similar}"?' if similar else ""
        fix = f"pass machine_type and topology instead{aside}"
        raise ValueError(f"this library does not know its machine type; {fix}")
    return _offered(shape)


def _offered(shape: shapes.Shape) -> shapes.Shape:
    if shape.is_tpu and not shapes.GENERATIONS[shape.generation].in_groups:
        raise ValueError(
            f"Compute Engine offers v5p, v6e and TPU7x as slices; use TpuNode for {shape.generation}"
        )
    return shape
