"""The arguments of a managed instance group, and what follows from them directly."""

import contextlib
from typing import Annotated

from ...catalog import machines, shapes
from ...core.schema import values
from ...core.schema.fields import Change, Flag, KeyedBy, Parse, ServerDefault
from ...core.schema.mapper import NOT_SENT, Api
from ...core.schema.references import Location, Ref
from ...core.schema.spec import DESIRED_STATE, WaitUntil
from ..shared.spec import (
    CAPACITY,
    RESERVATION,
    TEMPLATE,
    ComputeSpec,
    one_of,
    server_default,
)
from .blocks import (
    BASE_NAME,
    COUNT,
    AllInstancesConfig,
    AutoHealingPolicy,
    GroupPolicies,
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


class GroupArguments(ComputeSpec):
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
