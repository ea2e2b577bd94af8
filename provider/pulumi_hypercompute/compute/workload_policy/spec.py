"""A workload policy."""

import contextlib
from typing import Annotated, ClassVar

from ...catalog import machines, shapes
from ...core.schema import values
from ...core.schema.fields import Flag, Parse
from ...core.schema.mapper import NOT_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import Location
from ...core.schema.spec import configured
from ..shared.spec import ComputeSpec, ImmutableSpec, configured_region, one_of


class WorkloadPolicySpec(ImmutableSpec):
    """A regional resource policy that says how a group's VMs are placed and interconnected.

    It cannot be changed. A generated name holds a hash of its content, so a replacement is made first.
    """

    noun: ClassVar[str] = "workload policy"
    collection: ClassVar[str] = "resourcePolicies"
    always_known: ClassVar[tuple[str, ...]] = (*ComputeSpec.always_known, "region", "self_link")
    hints: ClassVar[dict[str, str]] = ComputeSpec.hints | {
        "workload_policy": "give its keys, such as accelerator_topology, as arguments of their own",
        "topology": 'did you mean "accelerator_topology"?',
        "zone": "a policy is regional; pass region=",
        "group_placement_policy": "say max_topology_distance= or accelerator_topology=; for a placement "
        "policy, give a template's resource_policies the id of a gcp.compute.ResourcePolicy",
        **dict.fromkeys(
            ("disk_consistency_group_policy", "instance_schedule_policy", "snapshot_schedule_policy"),
            "this is a workload policy only; use gcp.compute.ResourcePolicy for that",
        ),
    }

    region: Annotated[str | None, NOT_SENT, Parse(values.region), Flag.IN_ID] = None
    """The region, which must be that of its groups. Default: `gcp:region`, or the region of `gcp:zone`."""
    type: Annotated[
        str, Api("workloadPolicy.type", always=True), one_of("HIGH_THROUGHPUT", "HIGH_AVAILABILITY")
    ] = "HIGH_THROUGHPUT"
    """"HIGH_THROUGHPUT" (the default) places VMs close together; "HIGH_AVAILABILITY" spreads them."""
    accelerator_topology: Annotated[
        str | None, Api("workloadPolicy.acceleratorTopology"), Parse(shapes.normalize_topology)
    ] = None
    """Chips along each axis, such as "4x4" or "2x2x2", or "1x72" for an A4X block."""
    accelerator_topology_mode: Annotated[
        str, Api("workloadPolicy.acceleratorTopologyMode"), one_of("AUTO_CONNECT", "PROVISION_ONLY")
    ] = "AUTO_CONNECT"
    """"AUTO_CONNECT" (the default) connects the chips; "PROVISION_ONLY" leaves that to GKE."""
    max_topology_distance: Annotated[
        str | None, Api("workloadPolicy.maxTopologyDistance"), one_of("CLUSTER", "BLOCK", "SUBBLOCK")
    ] = None
    """How far apart VMs without a topology may be: "CLUSTER", "BLOCK" or "SUBBLOCK"."""

    def location(self) -> Location:
        return Location(self.project or "", self.region)

    @rule("region")
    def _find_region(self, diags: Diagnostics) -> None:
        if self.region is None:
            self.region = configured_region(diags) or configured(diags, "region", values.region)

    @rule()
    def _check_topology(self, diags: Diagnostics) -> None:
        if self.accelerator_topology is None:
            if self.accelerator_topology_mode != "AUTO_CONNECT":
                fix = "it needs an accelerator_topology"
                diags.error("accelerator_topology_mode", fix, self.accelerator_topology_mode)
            return
        if self.max_topology_distance is not None:
            fix = "it excludes accelerator_topology; keep only one of the two"
            diags.error("max_topology_distance", fix, self.max_topology_distance)
        with diags.if_known():
            if self.type != "HIGH_THROUGHPUT":
                diags.error("type", 'an accelerator_topology needs "HIGH_THROUGHPUT"', self.type)
        if not _is_known(self.accelerator_topology):
            advice = "no machine type that this library knows has it; it is sent as written"
            diags.warn("accelerator_topology", advice, self.accelerator_topology)


def _is_known(topology: str) -> bool:
    for machine_type in ("ct6e-standard-4t", "tpu7x-standard-4t", "a4x-highgpu-4g"):
        with contextlib.suppress(ValueError):
            if not machines.shape_for(machine_type, topology).warning:
                return True
    return False
