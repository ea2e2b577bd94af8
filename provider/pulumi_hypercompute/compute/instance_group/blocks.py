"""The nested blocks of a managed instance group, under pulumi-gcp's names, and its outputs."""

from typing import Annotated

from ...core.schema import values
from ...core.schema.fields import Block, Flag, Parse, ServerDefault
from ...core.schema.mapper import Api
from ...core.schema.references import Ref
from ..instance_template.blocks import Metadata, PlainLabels
from ..shared.spec import POLICY, TEMPLATE, ComputeStatus, one_of, server_default

BASE_NAME = Parse(
    values.matching(
        r"[a-z]([-a-z0-9]{0,57}|[-a-z0-9]{0,51}-#{1,10}(\[[0-9]{1,10}\])?)",
        'use at most 58 lower-case letters, digits and hyphens, and perhaps a counter such as "-###[1]"',
    )
)
_ACTION = one_of("NONE", "REFRESH", "RESTART", "REPLACE")


class Version(Block):
    instance_template: Annotated[str, TEMPLATE]
    """The template."""
    name: str | None = None
    """Not used, as a group here has one version."""


class GroupPolicies(Block):
    workload_policy: Annotated[str | None, POLICY] = None
    """The workload policy. It changes in place only in an empty group that is not a TPU slice."""


class TargetSizePolicy(Block):
    mode: Annotated[str, one_of("BULK", "INDIVIDUAL")]
    """"BULK" creates all VMs or none; "INDIVIDUAL" creates each as it can."""


class LifecyclePolicy(Block):
    default_action_on_failure: Annotated[
        str | None, one_of("REPAIR", "DO_NOTHING"), server_default("REPAIR")
    ] = None
    """"REPAIR" or "DO_NOTHING". Default: "DO_NOTHING" for a TPU slice and for flex-start, else "REPAIR"."""
    force_update_on_repair: Annotated[str | None, one_of("YES", "NO"), server_default("NO")] = None
    """"YES" repairs a VM from the present template; "NO" (the default) from its own."""
    on_failed_health_check: Annotated[
        str | None, one_of("DEFAULT_ACTION", "REPAIR", "DO_NOTHING"), server_default("DEFAULT_ACTION")
    ] = None
    """"DEFAULT_ACTION", "REPAIR" or "DO_NOTHING"."""


class UpdatePolicy(Block):
    type: Annotated[str | None, one_of("OPPORTUNISTIC", "PROACTIVE"), server_default("OPPORTUNISTIC")] = None
    """"OPPORTUNISTIC" (the default) leaves running VMs on their template; "PROACTIVE" rolls a new one out."""
    minimal_action: Annotated[str | None, _ACTION, server_default("REPLACE")] = None
    """The least that a roll-out does to a VM: "NONE", "REFRESH", "RESTART" or "REPLACE"."""
    most_disruptive_allowed_action: Annotated[str | None, _ACTION, server_default("REPLACE")] = None
    """The most that a roll-out may do to a VM."""
    replacement_method: Annotated[
        str | None, one_of("SUBSTITUTE", "RECREATE"), server_default("SUBSTITUTE")
    ] = None
    """"SUBSTITUTE" gives replaced VMs new names; "RECREATE" keeps them."""
    instance_redistribution_type: Annotated[str | None, one_of("PROACTIVE", "NONE"), ServerDefault()] = None
    """Whether VMs move between zones. Default: "PROACTIVE" for the EVEN shape, else "NONE"."""
    max_surge_fixed: Annotated[int | None, Api("maxSurge.fixed"), ServerDefault()] = None
    """Extra VMs during a roll-out. Default: one for each zone."""
    max_unavailable_fixed: Annotated[int | None, Api("maxUnavailable.fixed"), ServerDefault()] = None
    """VMs that may be down during a roll-out. Default: one for each zone."""


class AutoHealingPolicy(Block):
    health_check: Annotated[str, Ref("healthChecks", "global")]
    """The health check."""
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
    """The group's VMs, in the order of their names."""
    worker_ips: list[str] = []
    """The internal address of each running VM, in the same order."""
    provisioning_model: str | None = None
    """The model that Google gave the running VMs, such as "FLEX_START"."""


class InstanceGroupStatus(MembersStatus):
    topology_state: str | None = None
    """The state of the accelerator topology, such as "ACTIVE" or "FAILED", where Google reports one."""
    topology_error: str | None = None
    """What Google says is wrong with the topology."""
    topology_error_time: str | None = None
    """When that error arose."""
    last_error: str | None = None
    """Why the latest attempt to create VMs failed, while the group goes on trying."""
    is_stable: bool = False
    """Whether no VM is being created, changed or deleted."""
    current_size: int = 0
    """The size that the group is aiming at now, which resize requests and run limits move."""
    running_chips: int = 0
    """The TPU chips or GPUs of the VMs that hold theirs."""
    instance_group: str | None = None
    """The URL of the plain instance group, for load balancers."""
