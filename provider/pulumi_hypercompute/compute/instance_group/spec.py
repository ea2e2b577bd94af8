"""A managed instance group."""

import contextlib
from typing import Annotated, Any, ClassVar, Self

from ...catalog import machines, shapes
from ...core.schema import values
from ...core.schema.differ import Difference
from ...core.schema.fields import Block, Change, Flag, KeyedBy, Parse, ServerDefault
from ...core.schema.mapper import NOT_SENT, Api
from ...core.schema.names import Naming
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import Location, Ref, region_of
from ...core.schema.spec import DESIRED_STATE, HOUR, MINUTE, Timeouts, WaitUntil
from ...core.schema.unknown import UNKNOWN
from ..shared.spec import (
    CAPACITY,
    POLICY,
    RESERVATION,
    TEMPLATE,
    ComputeSpec,
    check_region,
    one_of,
    server_default,
    zone_or_region,
)
from . import checks, defaults, diffing
from .blocks import (
    BASE_NAME,
    COUNT,
    AllInstancesConfig,
    AutoHealingPolicy,
    GroupPolicies,
    InstanceGroupStatus,
    LifecyclePolicy,
    NamedPort,
    StandbyPolicy,
    StatefulDisk,
    StatefulIp,
    TargetSizePolicy,
    UpdatePolicy,
    Version,
    as_map,
)
from .flexibility import FlexibilityPolicy
from .sizes import POOLS

_KEPT = "statefulPolicy.preservedState"
_STATEFUL = (Change.IN_PLACE, ServerDefault())
_BY_NIC = (*_STATEFUL, KeyedBy("interface_name"))


class InstanceGroupSpec(ComputeSpec):
    """A zonal or regional managed instance group. It counts as created once its VMs run and are connected.

    The size, bulk mode, repair policy and target shape that its topology or capacity needs are filled in.
    """

    noun: ClassVar[str] = "instance group"
    collection: ClassVar[str] = "instanceGroupManagers"
    naming: ClassVar[Naming] = Naming(spare=5)
    Status: ClassVar[type[Block]] = InstanceGroupStatus
    billing: ClassVar[str] = "The group is still trying to run its VMs, and may be billing at any time."
    timeouts: ClassVar[Timeouts] = Timeouts(create=2 * HOUR, update=2 * HOUR, delete=30 * MINUTE)
    always_known: ClassVar[tuple[str, ...]] = (
        *ComputeSpec.always_known,
        *("instance_template", "target_size", "base_instance_name", "chips", "hosts", "self_link"),
    )
    hints: ClassVar[dict[str, str]] = ComputeSpec.hints | {
        "workload_policy": 'say resource_policies={"workload_policy": ...}',
        "target_size_policy": 'say target_size_policies=[{"mode": ...}]',
        "distribution_policy": "say distribution_policy_zones= and distribution_policy_target_shape=",
        "params": "it is only in Google's beta API; the template's resource_manager_tags tag the VMs",
        "hosts": "say target_size=",
        "chips": "say target_size=",
        "named_port": 'did you mean "named_ports"?',
    }

    description: Annotated[str, Change.IN_PLACE, NOT_SENT, Parse(values.verbatim)] = ""
    """Free text. The owner tag is added as its last line."""
    zone: Annotated[str | None, NOT_SENT, Parse(values.zone), Flag.IN_ID] = None
    """The zone of a zonal group. Default: `gcp:zone`."""
    region: Annotated[str | None, NOT_SENT, Parse(values.region), Flag.IN_ID] = None
    """The region of a regional group, instead of `zone`."""
    instance_template: Annotated[str | None, Change.IN_PLACE, NOT_SENT, TEMPLATE] = None
    """The template's id. An edit leaves running VMs alone, unless `update_policy` says otherwise."""
    versions: Annotated[list[Version], Change.IN_PLACE, NOT_SENT] = []
    """Instead of `instance_template`: one entry, or a second with a `target_size` for a canary."""
    target_size: Annotated[int | None, Change.IN_PLACE, COUNT, ServerDefault()] = None
    """How many VMs. Default: what the topology needs; without one, 0 at first and then left to others."""
    target_stopped_size: Annotated[int | None, Change.IN_PLACE, COUNT, server_default(0)] = None
    """How many more VMs to keep stopped."""
    target_suspended_size: Annotated[int | None, Change.IN_PLACE, COUNT, server_default(0)] = None
    """How many more VMs to keep suspended."""
    standby_policy: Annotated[StandbyPolicy, Change.IN_PLACE] = StandbyPolicy()
    """How stopped and suspended VMs are made and used."""
    desired_state: Annotated[str | None, Change.LOCAL, DESIRED_STATE] = None
    """"stopped" sets `target_size` to 0, which deletes the VMs; "running" sets it back."""
    use_resize_requests: Annotated[bool | None, Change.LOCAL, NOT_SENT] = None
    """Reach `target_size` through a resize request, so that flex-start GPU VMs come all at once."""
    wait_until: WaitUntil = "ready"
    """"ready", or "queued" to return once Google is looking for the capacity."""
    wait_for_instances: Annotated[bool | None, Change.LOCAL, Flag.WAITS] = None
    """pulumi-gcp's way to say `wait_until`: false is "queued". Unlike there, a group waits by default."""
    wait_for_instances_status: Annotated[
        str | None, Change.LOCAL, Flag.WAITS, one_of("STABLE", "UPDATED")
    ] = None
    """"UPDATED" also waits until every VM is on its version, as a PROACTIVE `update_policy` does."""
    resource_policies: GroupPolicies = GroupPolicies()
    """The workload policy."""
    machine_type: Annotated[str | None, NOT_SENT, Parse(machines.normalize), ServerDefault()] = None
    """The template's machine type, for preview's checks. Default: the template's. An edit replaces only a
    group that has a `topology` or states its `capacity`."""
    topology: Annotated[str | None, NOT_SENT, Parse(shapes.normalize_topology), ServerDefault()] = None
    """The policy's topology, for preview's checks. Default: the policy's."""
    capacity: Annotated[str | None, NOT_SENT, CAPACITY, ServerDefault()] = None
    """The template's capacity. State it here to have the group replaced when it changes."""
    reservation: Annotated[str | None, NOT_SENT, RESERVATION, ServerDefault()] = None
    """The template's reservation. State it here, with `capacity`, to the same end."""
    base_instance_name: Annotated[str | None, BASE_NAME, ServerDefault()] = None
    """How the names of VMs start. Default: the group's name."""
    target_size_policies: Annotated[
        list[TargetSizePolicy] | None,
        Api("targetSizePolicy", encode=lambda policies: policies[0]),
        ServerDefault(lambda found, _: all(policy.mode == "INDIVIDUAL" for policy in found)),
    ] = None
    """One entry. Default: "BULK" for a TPU slice, else "INDIVIDUAL"."""
    distribution_policy_zones: Annotated[
        list[str] | None, NOT_SENT, Flag.UNORDERED, Parse(values.zone), ServerDefault()
    ] = None
    """The zones that a regional group may use. Default: chosen by Google, without AI zones."""
    distribution_policy_target_shape: Annotated[
        str | None,
        Change.IN_PLACE,
        Api("distributionPolicy.targetShape"),
        one_of("EVEN", "BALANCED", "ANY", "ANY_SINGLE_ZONE"),
        server_default("EVEN"),
    ] = None
    """How a regional group spreads. Default: "ANY_SINGLE_ZONE" with a workload policy or flex-start,
    "BALANCED" with instance flexibility, else "EVEN"."""
    instance_lifecycle_policy: Annotated[LifecyclePolicy, Change.IN_PLACE] = LifecyclePolicy()
    """What happens to VMs that fail."""
    update_policy: Annotated[UpdatePolicy, Change.IN_PLACE] = UpdatePolicy()
    """What a new template does to running VMs."""
    auto_healing_policies: Annotated[AutoHealingPolicy | None, Change.IN_PLACE, Api(listed=True)] = None
    """Repair VMs that fail a health check."""
    all_instances_config: Annotated[
        AllInstancesConfig, Change.IN_PLACE, Api("allInstancesConfig.properties")
    ] = AllInstancesConfig()
    """Settings for all VMs, which reach running ones as a new template does."""
    instance_flexibility_policy: Annotated[FlexibilityPolicy, Change.IN_PLACE] = FlexibilityPolicy()
    """Machine types that a regional group may use, instead of the template's."""
    stateful_disks: Annotated[
        list[StatefulDisk] | None, *_STATEFUL, KeyedBy("device_name"), as_map(f"{_KEPT}.disks", "deviceName")
    ] = None
    """Disks that a VM keeps when it is repaired or updated."""
    stateful_internal_ips: Annotated[
        list[StatefulIp] | None, *_BY_NIC, as_map(f"{_KEPT}.internalIPs", "interfaceName")
    ] = None
    """Internal addresses that a VM keeps likewise."""
    stateful_external_ips: Annotated[
        list[StatefulIp] | None, *_BY_NIC, as_map(f"{_KEPT}.externalIPs", "interfaceName")
    ] = None
    """Public addresses that a VM keeps likewise."""
    named_ports: Annotated[list[NamedPort] | None, Change.IN_PLACE, Flag.UNORDERED, ServerDefault()] = None
    """Ports for load balancers. Unset, they are left to others."""
    target_pools: Annotated[
        list[str] | None, Change.IN_PLACE, Flag.UNORDERED, Ref("targetPools", "regions"), ServerDefault()
    ] = None
    """The target pools that the VMs join. Unset, they are left to others."""
    list_managed_instances_results: Annotated[
        str | None, Change.IN_PLACE, one_of("PAGELESS", "PAGINATED"), server_default("PAGELESS")
    ] = None
    """"PAGINATED" doubles the limit of 1000 VMs, or 2000 in a region. Default: what the size needs."""
    chips: Annotated[int | None, Change.NEVER, Flag.COMPUTED] = None
    """TPU chips or GPUs: of the whole topology if there is one, else the most at the target size."""
    hosts: Annotated[int | None, Change.NEVER, Flag.COMPUTED] = None
    """VMs: of the whole topology if there is one, else the target size."""

    def location(self) -> Location:
        return Location(self.project or "", self.region if self.zone is None else self.zone)

    def is_slice(self) -> bool:
        """Whether it is a multi-host TPU slice, which Google restricts the most."""
        return self.topology is not None and machines.forms_tpu_slice(self.machine_type or "")

    def shape(self) -> shapes.Shape | None:
        with contextlib.suppress(ValueError):
            if self.machine_type and self.topology:
                return machines.shape_for(self.machine_type, self.topology)
        return None

    def vm_count(self) -> int:
        """Its running, stopped and suspended VMs together."""
        return sum(getattr(self, name) or 0 for name in POOLS)

    def is_stateful(self) -> bool:
        return bool(self.stateful_disks or self.stateful_internal_ips or self.stateful_external_ips)

    def returns_when_queued(self) -> bool:
        return self.wait_until == "queued" or self.wait_for_instances is False

    def selected_types(self) -> list[str]:
        """The machine types of its flexibility policy."""
        selections = self.instance_flexibility_policy.instance_selections or []
        return [name for selection in selections for name in selection.machine_types]

    def completed(self) -> Self:
        """The spec with what its other arguments require, in the fields that it leaves unset."""
        return self.replace(**defaults.required(self))

    def customize_diff(self, current: Self, changes: list[Difference]) -> list[Difference]:
        return diffing.reclassified(self, current, changes)

    def replaces_dead(self, status: InstanceGroupStatus) -> bool:
        # Going to size 0 clears a failure, and a group that resize requests fill is not ours to refill.
        return status.topology_state is not None if self.target_size is None else self.target_size != 0

    @rule()
    def _find_location(self, diags: Diagnostics) -> None:
        self.zone, self.region = zone_or_region(diags, self.zone, self.region)

    @rule("instance_template")
    def _find_template(self, diags: Diagnostics) -> None:
        if bool(self.versions) == (self.instance_template is not None):
            diags.error("instance_template", "give exactly one template, as instance_template or in versions")
        elif self.versions:
            sizes: list[Any] = [version.target_size for version in self.versions]
            main = [version for version in self.versions if version.target_size is None]
            if len(main) == 1 and len(sizes) <= 2:
                self.instance_template = main[0].instance_template
            elif any(size is UNKNOWN for size in sizes):
                self.instance_template = UNKNOWN
            else:
                diags.error(
                    "versions", "give one entry with no target_size, and at most one more that has one"
                )

    @rule()
    def _check_regions(self, diags: Diagnostics) -> None:
        home = self.location().region
        with diags.if_known():
            check_region(diags, "instance_template", TEMPLATE, self.instance_template, home, "group")
        policy = self.resource_policies.workload_policy
        check_region(diags, "resource_policies.workload_policy", POLICY, policy, home, "group")

    @rule()
    def _check_distribution(self, diags: Diagnostics) -> None:
        for name in ("distribution_policy_zones", "distribution_policy_target_shape"):
            if self.region is None and getattr(self, name) is not None:
                diags.error(name, "only a regional group has one; pass region= instead of zone=")
        self.distribution_policy_zones = self.distribution_policy_zones or None
        for zone in self.distribution_policy_zones or ():
            if self.region and region_of(zone) != self.region:
                diags.error("distribution_policy_zones", f"it is not a zone of {self.region}", zone)

    @rule()
    def _one_size_policy(self, diags: Diagnostics) -> None:
        self.target_size_policies = self.target_size_policies or None
        if len(self.target_size_policies or ()) > 1:
            diags.error("target_size_policies", "keep only one entry")

    @rule()
    def _needs_policy(self, diags: Diagnostics) -> None:
        if self.topology is not None and self.resource_policies.workload_policy is None:
            fix = 'it comes from a workload policy; pass resource_policies={"workload_policy": ...}'
            diags.error("topology", fix, self.topology)

    @rule()
    def check_shape(self, diags: Diagnostics) -> None:
        """Reports what the machine type and topology rule out. Create runs it again on the live values."""
        if not (self.machine_type and self.topology):
            return
        if not machines.is_known(self.machine_type) and self.shape() is None:
            advice = f"this library does not know {self.machine_type}, so it is sent as written"
            diags.warn("topology", advice, self.topology)
            return
        shape = diags.normalize(
            "topology", self.topology, lambda text: machines.shape_for(self.machine_type or "", text)
        )
        if shape.warning:
            diags.warn("topology", f"{shape.warning}; it is sent as written", self.topology)
        tpu, what = self.is_slice(), f"a {self.topology} topology of {self.machine_type}"
        with diags.if_known():
            if tpu and self.target_size not in (None, 0, shape.hosts):
                fix = f"{what} has {values.counted(shape.hosts, 'host')}; use that, or 0, or leave it out"
                diags.error("target_size", fix, self.target_size)
            elif (self.target_size or 0) > shape.hosts:
                diags.error("target_size", f"{what} holds at most {shape.hosts} VMs", self.target_size)
        with diags.if_known():
            if tpu and any(policy.mode != "BULK" for policy in self.target_size_policies or ()):
                diags.error("target_size_policies.0.mode", f'{what} needs "BULK"', "INDIVIDUAL")
        with diags.if_known():
            if tpu and self.instance_lifecycle_policy.default_action_on_failure == "REPAIR":
                where = "instance_lifecycle_policy.default_action_on_failure"
                diags.error(where, f'{what} needs "DO_NOTHING"', "REPAIR")
        if (spread := self.distribution_policy_target_shape) not in (None, "ANY_SINGLE_ZONE", tpu or "ANY"):
            diags.error("distribution_policy_target_shape", f'{what} needs "ANY_SINGLE_ZONE"', spread)

    @rule()
    def _find_size(self, diags: Diagnostics) -> None:
        with diags.if_known():
            if self.desired_state == "running" and self.target_size == 0:
                diags.error("desired_state", "target_size is 0; raise that, or drop this", "running")
        if self.topology is not None and self.machine_type is not None and self.target_size is None:
            self.target_size = UNKNOWN
            with diags.if_known():
                self.target_size = shape.hosts if (shape := self.shape()) else UNKNOWN
        state: Any = self.desired_state
        if state is UNKNOWN:
            self.target_size = UNKNOWN
        elif state is not None and self.target_size is None:
            fix = 'it needs the size that "running" means; pass target_size='
            diags.error("desired_state", fix, self.desired_state)
        elif self.desired_state == "stopped":
            self.target_size = 0

    @rule()
    def _count(self, diags: Diagnostics) -> None:
        if shape := self.shape():
            self.chips, self.hosts = shape.chips, shape.hosts
        elif self.machine_type and self.target_size:
            each = max(map(machines.chips, self.selected_types() or [self.machine_type]))
            self.chips, self.hosts = each * self.target_size, self.target_size

    @rule()
    def _check_combinations(self, diags: Diagnostics) -> None:
        for check in checks.ALL:
            with diags.if_known():
                check(self, diags)
