"""The hand-written part of InstanceTemplate."""

from ._instance_group import GroupDependency


class InstanceTemplateBase(GroupDependency):
    _static_arg = "machine_type"
