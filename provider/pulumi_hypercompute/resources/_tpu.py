"""The base class of TpuNode and TpuQueuedResource."""

from typing import Any

import pulumi

from ..core.schema.references import Location
from ._base import CloudResource


class TpuBase(CloudResource):
    def _register(self, name: str, opts: pulumi.ResourceOptions, arguments: dict[str, Any]) -> None:
        # A refresh stores a `network_configs` of one entry as `network_config`.
        if opts.ignore_changes and "network_configs" in opts.ignore_changes:
            opts.ignore_changes = [*opts.ignore_changes, "network_config"]
        super()._register(name, opts, arguments)
        if "zones" in arguments:
            # In the preview of an update, only the id tells which of the zones the node is in.
            vars(self)["zone"] = self.id.apply(lambda resource_id: Location.of(resource_id).zone_or_region)
