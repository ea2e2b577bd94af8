"""The hand-written part of WorkloadPolicy."""

from ._instance_group import GroupDependency


class WorkloadPolicyBase(GroupDependency):
    _static_arg = "accelerator_topology"
