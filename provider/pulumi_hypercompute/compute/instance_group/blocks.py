"""The nested blocks of a managed instance group, under pulumi-gcp's names, and its outputs."""

from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, Flag, Parse, ServerDefault
from ...core.schema.mapper import ALWAYS_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import Location, Ref
from ..instance_template.blocks import Metadata
from ..shared.spec import POLICY, SHORT_NAME, TEMPLATE, ComputeStatus, PlainLabels, one_of, server_default

BASE_NAME = Parse(
    values.matching(
        r"[a-z]([-a-z0-9]{0,57}|[-a-z0-9]{0,51}-#{1,10}(\[[0-9]{1,10}\])?)",
        'use at most 58 lower-case letters, digits and hyphens, and perhaps a counter such as "-###[1]"',
    )
)
_ACTION = one_of("NONE", "REFRESH", "RESTART", "REPLACE")
_PERCENT = Parse(values.between(0, 100))
COUNT = Parse(values.between(0, 2**31 - 1))
_DELETE_RULE = (Api("autoDelete", always=True), one_of("NEVER", "ON_PERMANENT_INSTANCE_DELETION"))


def as_map(path: str, key: str) -> Api:
    """A list of blocks that the API has as a map, by one of their fields."""
    return Api(
        path,
        encode=lambda items: {item[key]: {k: v for k, v in item.items() if k != key} for item in items},
        decode=lambda found: [{key: name, **item} for name, item in sorted(found.items())],
    )


class _HealthCheckRef(Ref):
    """A health check, or one of the two legacy kinds if its path says so."""

    def _for(self, reference: Any) -> Ref:
        legacy = [kind for kind in ("httpHealthChecks", "httpsHealthChecks") if f"/{kind}/" in str(reference)]
        return Ref(legacy[0] if legacy else self.collection, self.scope)

    def normalize(self, value: Any) -> str:
        return self._for(value).normalize(value)

    def expand(self, reference: str, location: Location) -> str:
        return self._for(reference).expand(reference, location)


class VersionSize(Block):
    fixed: Annotated[int | None, COUNT] = None
    """A number of VMs."""
    percent: Annotated[int | None, _PERCENT] = None
    """A share of `target_size`, instead."""

    @rule()
    def _one_of_the_two(self, diags: Diagnostics) -> None:
        if (self.fixed is None) == (self.percent is None):
            diags.error("", "give either fixed or percent")


class Version(Block):
    instance_template: Annotated[str, TEMPLATE]
    """The template."""
    name: str | None = None
    """A name for the version. To Google, a new name is a new version, which `update_policy` rolls out."""
    target_size: VersionSize | None = None
    """How many VMs a canary version gets. The other version has none, and gets the rest."""


class GroupPolicies(Block):
    workload_policy: Annotated[str | None, POLICY] = None
    """The workload policy. It changes in place only in an empty group that is not a TPU slice."""


class TargetSizePolicy(Block):
    mode: Annotated[str, one_of("BULK", "INDIVIDUAL")]
    """"BULK" creates all VMs or none; "INDIVIDUAL" creates each as it can."""


class OnRepair(Block):
    allow_changing_zone: Annotated[str | None, one_of("YES", "NO"), server_default("NO")] = None
    """"YES" lets a regional group repair a VM in another zone."""


class LifecyclePolicy(Block):
    default_action_on_failure: Annotated[
        str | None, one_of("REPAIR", "DO_NOTHING"), server_default("REPAIR")
    ] = None
    """"REPAIR" or "DO_NOTHING". Default: "DO_NOTHING" for a TPU slice, for flex-start, and for A3 and A4 VMs
    that are reserved or have a workload policy; else "REPAIR"."""
    force_update_on_repair: Annotated[str | None, one_of("YES", "NO"), server_default("NO")] = None
    """"YES" repairs a VM from the present template; "NO" (the default) from its own."""
    on_failed_health_check: Annotated[
        str | None, one_of("DEFAULT_ACTION", "REPAIR", "DO_NOTHING"), server_default("DEFAULT_ACTION")
    ] = None
    """"DEFAULT_ACTION", "REPAIR" or "DO_NOTHING"."""
    on_repair: OnRepair = OnRepair()
    """What a repair may change."""


class UpdatePolicy(Block):
    hints: ClassVar[dict[str, str]] = {
        "min_ready_sec": "it is only in Google's beta API; with a health check, auto_healing_policies."
        "initial_delay_sec makes a roll-out wait for each VM"
    }

    type: Annotated[str | None, one_of("OPPORTUNISTIC", "PROACTIVE"), server_default("OPPORTUNISTIC")] = None
    """"OPPORTUNISTIC" (the default) leaves running VMs on their template; "PROACTIVE" rolls a new one out."""
    minimal_action: Annotated[str | None, _ACTION, server_default("REPLACE")] = None
    """The least that a roll-out does to a VM: "NONE", "REFRESH", "RESTART" or "REPLACE"."""
    most_disruptive_allowed_action: Annotated[str | None, _ACTION, server_default("REPLACE")] = None
    """The most that a roll-out may do to a VM."""
    replacement_method: Annotated[
        str | None, one_of("SUBSTITUTE", "RECREATE"), server_default("SUBSTITUTE")
    ] = None
    """"SUBSTITUTE" gives replaced VMs new names; "RECREATE" keeps them, and allows no surge."""
    instance_redistribution_type: Annotated[str | None, one_of("PROACTIVE", "NONE"), ServerDefault()] = None
    """Whether VMs move between zones. Default: "PROACTIVE" for the EVEN shape, else "NONE"."""
    max_surge_fixed: Annotated[int | None, Api("maxSurge.fixed"), COUNT, ServerDefault()] = None
    """Extra VMs during a roll-out. Default: one for each zone, or 0 with "RECREATE"."""
    max_surge_percent: Annotated[int | None, Api("maxSurge.percent"), _PERCENT, ServerDefault()] = None
    """The same as a share of `target_size`, instead."""
    max_unavailable_fixed: Annotated[int | None, Api("maxUnavailable.fixed"), COUNT, ServerDefault()] = None
    """VMs that may be down during a roll-out. Default: one for each zone."""
    max_unavailable_percent: Annotated[
        int | None, Api("maxUnavailable.percent"), _PERCENT, ServerDefault()
    ] = None
    """The same as a share of `target_size`, instead."""

    @rule()
    def _number_or_share(self, diags: Diagnostics) -> None:
        for name in ("max_surge", "max_unavailable"):
            if all(getattr(self, f"{name}_{unit}") is not None for unit in ("fixed", "percent")):
                diags.error(f"{name}_percent", f"it excludes {name}_fixed; keep only one of the two")


class NamedPort(Block):
    name: Annotated[str, SHORT_NAME]
    """The name by which a backend service finds the port."""
    port: Annotated[int, Parse(values.between(1, 65535))]
    """Its number."""


class StandbyPolicy(Block):
    mode: Annotated[str | None, one_of("MANUAL", "SCALE_OUT_POOL"), server_default("MANUAL")] = None
    """"SCALE_OUT_POOL" grows the group by starting standby VMs; "MANUAL" (the default) by making new ones."""
    initial_delay_sec: Annotated[int | None, Parse(values.between(0, 3600)), server_default(0)] = None
    """How long a new standby VM runs before it is stopped or suspended."""


class StatefulDisk(Block):
    device_name: str
    """The `device_name` of a disk of the template."""
    delete_rule: Annotated[str, *_DELETE_RULE] = "NEVER"
    """"NEVER" leaves the disk behind when its VM is deleted; "ON_PERMANENT_INSTANCE_DELETION" erases it."""


class StatefulIp(Block):
    interface_name: Annotated[str, ALWAYS_SENT] = "nic0"
    """The network interface."""
    delete_rule: Annotated[str, *_DELETE_RULE] = "NEVER"
    """"NEVER" keeps it reserved when its VM is deleted; "ON_PERMANENT_INSTANCE_DELETION" frees it."""


class AutoHealingPolicy(Block):
    health_check: Annotated[str, _HealthCheckRef("healthChecks", "global")]
    """The health check. Give a legacy HTTP or HTTPS one by its path."""
    initial_delay_sec: Annotated[int, Parse(values.between(0, 3600))]
    """How long a new VM has before the check counts."""


class AllInstancesConfig(Block):
    labels: Annotated[PlainLabels, Flag.SHARED] = {}
    """Labels on top of the template's. Those that others add are kept."""
    metadata: Annotated[Metadata, Flag.SHARED] = {}
    """Metadata on top of the template's. Keys that others add are kept."""


class Instance(Block):
    name: str = ""
    """The VM's name."""
    id: str = ""
    """Its full resource name."""
    zone: str = ""
    """Its zone."""
    status: str = ""
    """Such as "RUNNING". "PENDING" until it exists."""
    internal_ip: str | None = None
    """The address of its first network interface."""
    external_ip: str | None = None
    """Its public address, if it has one."""
    instance_template: str | None = None
    """The template that it was made from, which may be older than the group's."""
    termination_time: str | None = None
    """When its run limit ends it."""


class MembersStatus(ComputeStatus):
    instances: list[Instance] = []
    """The group's VMs, stopped and suspended ones too, in the order of their names."""
    worker_ips: list[str] = []
    """The internal address of each running VM, in the same order."""
    provisioning_model: str | None = None
    """The model that Google gave the running VMs, such as "FLEX_START"."""


class InstanceGroupStatus(MembersStatus):
    topology_state: str | None = None
    """The state of the accelerator topology, such as "ACTIVE" or "FAILED", where Google reports one."""
    topology_error: Annotated[str | None, Flag.PROSE] = None
    """What Google says is wrong with the topology."""
    topology_error_time: str | None = None
    """When that error arose."""
    last_error: Annotated[str | None, Flag.PROSE] = None
    """Why the latest attempt to create VMs failed, while the group goes on trying."""
    is_stable: bool = False
    """Whether no VM is being created, changed or deleted."""
    current_size: int = 0
    """The size that the group is aiming at now, which resize requests and run limits move."""
    running_chips: int = 0
    """The TPU chips or GPUs of the VMs that hold theirs."""
    instance_group: str | None = None
    """The URL of the plain instance group, for load balancers."""
