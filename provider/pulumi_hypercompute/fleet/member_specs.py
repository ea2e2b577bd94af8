"""Turns a fleet's arguments into the specs of one member, and compares a member with them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ..catalog import shapes
from ..compute.instance_group.spec import InstanceGroupSpec
from ..compute.instance_template.spec import STARTUP_SCRIPT, InstanceTemplateSpec
from ..compute.slice.advice import advice_for
from ..compute.slice.parts import parts_of
from ..compute.slice.spec import SliceArguments
from ..compute.workload_policy.spec import WorkloadPolicySpec
from ..core.schema import values
from ..core.schema.differ import Differ, Difference, managed_fields_of
from ..core.schema.fields import B, Change, dump, fields_of
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..core.schema.references import last
from ..core.schema.unknown import NotKnownError
from ..tpu.node.spec import TpuNodeSpec
from ..tpu.queued_resource.spec import TpuQueuedResourceSpec
from ..tpu.shared.spec import NodeFields, known_shape
from .fields import FleetFields, FleetOption, MemberFields
from .model import Offering
from .planner import queue_limit

_LONGEST_QUEUE = 86400
"""Seconds after which Google drops a request with no `wait`, so that a killed run's is not served later."""
_SCRIPTS = (STARTUP_SCRIPT, "startup-script-url")
_PLACEMENT = ("name", "project", "zone", "region", "capacity", "reservation", "reservation_affinity")
_OF_THE_REQUEST = ("max_run_duration", "valid_until", "node_id", "desired_state")
_OF_LATER_VMS = ("labels", "metadata", "tags")


@dataclass(frozen=True)
class MemberSpec:
    """What a member at one offering should be."""

    main: NodeFields | InstanceGroupSpec
    template: InstanceTemplateSpec | None = None
    policy: WorkloadPolicySpec | None = None
    defaulted: frozenset[str] = frozenset()
    """The paths of `machine` that the library filled in."""

    @property
    def machine(self) -> Any:
        """The spec that holds the member's own arguments."""
        return self.template or self.main

    def shape(self) -> tuple[str | None, int | None]:
        """What a template does not say of a member's shape."""
        group = self.main
        return (group.topology, group.target_size) if isinstance(group, InstanceGroupSpec) else (None, None)

    def group_on(self, template: str, policy: str | None) -> InstanceGroupSpec:
        """The group's spec, with the ids of the template and policy that were made for it."""
        group = self.main
        assert isinstance(group, InstanceGroupSpec)
        policies = group.resource_policies
        attached = policies.replace(workload_policy=policy) if policies.workload_policy else policies
        return group.replace(instance_template=template, resource_policies=attached)

    def managed_fields(self) -> set[str]:
        """What the fleet sets, and so removes from a member once the program drops it."""
        disks = {f"data_disks.{last(disk.source_disk)}" for disk in getattr(self.machine, "data_disks", ())}
        tags = {f"tags.{tag}" for tag in self.machine.tags}
        return managed_fields_of(self.machine, self.defaulted) | disks | tags

    def keeping_foreign(self, live: NodeFields, managed: Collection[str]) -> NodeFields:
        """The node's spec, with the tags and disks that others gave it."""
        wanted = self.machine
        tags = [tag for tag in live.tags if f"tags.{tag}" not in managed]
        disks = [disk for disk in live.data_disks if f"data_disks.{last(disk.source_disk)}" not in managed]
        kept: NodeFields = wanted.replace(tags=wanted.tags + tags, data_disks=wanted.data_disks + disks)
        return kept

    def edits(self, live: Any, managed: Collection[str]) -> tuple[list[Difference], list[Difference]]:
        """How a node or template differs: in what takes a new member, and in what is patched."""
        wanted = self.machine if self.template else self.keeping_foreign(live, managed)
        changes = Differ(wanted.location(), managed, self.defaulted).compare(live, wanted)
        changes = [
            change
            for change in wanted.customize_diff(live, changes)
            if change.change is not Change.LOCAL and change.path[0] not in (*_PLACEMENT, *_OF_THE_REQUEST)
        ]

        def is_patched(change: Difference) -> bool:
            in_place = change.path[0] in _OF_LATER_VMS if self.template else change.change is Change.IN_PLACE
            return in_place and change.path[-1] not in _SCRIPTS

        return [c for c in changes if not is_patched(c)], [c for c in changes if is_patched(c)]


def api_of(fleet: FleetFields) -> str:
    if fleet.api:
        return fleet.api
    shape = known_shape(fleet.accelerator_type) if fleet.accelerator_type else None
    compute_only = shape is not None and shapes.GENERATIONS[shape.generation].api_enum is None
    return "compute" if fleet.machine_type or compute_only else "tpu"


def member_specs(fleet: FleetFields, diags: Diagnostics | None = None) -> dict[Offering, MemberSpec]:
    """The spec of a member at each offering, under the fleet's own name. Errors go to `diags`."""
    diags = diags or Diagnostics(ParseContext())
    # The fleet's labels hold the stack's default ones already.
    diags = replace(diags, context=ParseContext(project=fleet.project))
    make = _slice_specs if api_of(fleet) == "compute" else _node_spec
    specs = {}
    for option in fleet.options:
        for offering in option.offerings():
            given = {name: value for name, value in dump(fleet).items() if name in fields_of(MemberFields)}
            if own := fleet.by_zone.get(offering.zone):
                given |= dump(own)
                for one, other in (("network_config", "network_configs"), ("fabric", "network_interfaces")):
                    if getattr(own, one) is not None or getattr(own, other) is not None:
                        given |= {one: dump(own).get(one), other: dump(own).get(other)}
            given |= {"name": fleet.name, "zone": offering.zone, "capacity": option.capacity}
            given |= {"reservation": option.reservation, "max_run_duration": option.max_run_duration}
            given = {name: value for name, value in given.items() if value is not None}
            specs[offering] = make(fleet, option, given, replace(diags, defaulted=set()))
    return specs


def _parse(block: type[B], given: dict[str, Any], diags: Diagnostics, api: str, other: str) -> B:
    for name in [name for name in given if name not in fields_of(block)]:
        diags.error(name, f'members of the {api} have no such argument; drop it, or set api="{other}"')
        del given[name]
    return parse(block, given, diags)


def _node_spec(
    fleet: FleetFields, option: FleetOption, given: dict[str, Any], diags: Diagnostics
) -> MemberSpec:
    """A node fails fast in a stockout, so a queued resource is used only where a node cannot ask."""
    if (script := given.pop("startup_script", None)) is not None:
        given["metadata"] = {**given.get("metadata", {}), STARTUP_SCRIPT: script}
    if (topology := given.pop("topology", None)) and (
        shape := known_shape(given.get("accelerator_type", ""))
    ):
        given["accelerator_config"] = {"type": shape.generation, "topology": topology}
    kind: type[NodeFields] = TpuNodeSpec
    if option.capacity == "flex-start" or option.reservation is not None:
        kind, wait = TpuQueuedResourceSpec, queue_limit(fleet.policy(), option.offerings()[0])
        # A little later than the fleet's own limit, which decides as long as the fleet is watched.
        given["valid_until"] = f"{int(_LONGEST_QUEUE if wait is None else wait + values.seconds('5m'))}s"
    spec = _parse(kind, given, diags, "TPU API", "compute")
    return MemberSpec(spec.resolved_at(spec.location()), defaulted=frozenset(diags.defaulted))


def _slice_specs(
    fleet: FleetFields, option: FleetOption, given: dict[str, Any], diags: Diagnostics
) -> MemberSpec:
    errors = len(diags.errors)
    arguments = _parse(SliceArguments, given, diags, "Compute Engine API", "tpu")
    if diags.errors[errors:]:
        raise NotKnownError
    diags.warnings.extend(advice_for(arguments))
    parts, diags = parts_of(given, arguments), replace(diags, defaulted=set())
    name = {"name": fleet.name}
    if (script := parts.template.pop("metadata_startup_script")) is not None:
        parts.template["metadata"] = {**(parts.template["metadata"] or {}), STARTUP_SCRIPT: script}
    template = parse(InstanceTemplateSpec, parts.template | name, diags)
    others = replace(diags, defaulted=set())
    policy = parse(WorkloadPolicySpec, parts.policy | name, others) if parts.policy else None
    ids = template.resource_id(), policy and policy.resource_id()
    group = parse(InstanceGroupSpec, parts.group(*ids), others)
    return MemberSpec(group, template, policy, frozenset(diags.defaulted))
