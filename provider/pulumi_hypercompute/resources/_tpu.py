"""The base class of TpuNode and TpuQueuedResource."""

from typing import Any, ClassVar

import pulumi

from ..core.schema.references import Location
from ._base import CloudResource


class TpuBase(CloudResource):
    _stored_with: ClassVar[dict[str, str]] = {
        "network_configs": "network_config",  # A refresh stores a list of one entry there.
        "accelerator_type": "accelerator_config",  # It holds the topology of a type such as "v5p-4x4x16".
    }

    def _register(self, name: str, opts: pulumi.ResourceOptions, arguments: dict[str, Any]) -> None:
        super()._register(name, opts, arguments)
        if "zones" in arguments:
            # In the preview of an update, only the id tells which of the zones the node is in.
            vars(self)["zone"] = self.id.apply(lambda resource_id: Location.of(resource_id).zone_or_region)
