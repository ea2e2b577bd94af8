"""The blocks that let a regional group choose among machine types."""

from typing import Annotated

from ...catalog import machines
from ...core.schema import values
from ...core.schema.fields import Block, Flag, KeyedBy, Parse, ServerDefault
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.unknown import UNKNOWN
from ..instance_template import images
from ..instance_template.disks import Disk
from .blocks import as_map


class InstanceSelection(Block):
    name: str
    """Tells it from the other selections."""
    machine_types: Annotated[list[str], Parse(machines.normalize), Flag.UNORDERED]
    """Machine types that are equally good."""
    rank: Annotated[int, Parse(values.between(0, 2**31 - 1))] = 0
    """Selections of a lower rank are tried first."""
    min_cpu_platform: str | None = None
    """Such as "Intel Ice Lake", instead of the template's."""
    disks: list[Disk] = []
    """Disks instead of the template's."""

    @rule()
    def _fill_in_disks(self, diags: Diagnostics) -> None:
        for index, disk in enumerate(self.disks):
            if disk is not UNKNOWN and disk.boot is None:
                disk.boot = index == 0

    @rule()
    def _warn_of_shorthands(self, diags: Diagnostics) -> None:
        for index, disk in enumerate(self.disks):
            if disk.source_image and images.candidates(disk.source_image)[1:]:
                advice = (
                    f"it is taken to mean {images.likeliest(disk.source_image)}; give its path to be sure"
                )
                diags.warn(f"disks.{index}.source_image", advice, disk.source_image)

    @rule()
    def _needs_a_type(self, diags: Diagnostics) -> None:
        if not self.machine_types:
            diags.error("machine_types", "name at least one machine type")


class FlexibilityPolicy(Block):
    instance_selections: Annotated[
        list[InstanceSelection] | None, KeyedBy("name"), as_map("instanceSelections", "name"), ServerDefault()
    ] = None
    """The choices, which override the template's machine type for new VMs."""
