"""What an instance template holds."""

from typing import Any

from ...core.schema.usage import Holder
from .spec import InstanceTemplateSpec


class InstanceTemplateHolder(Holder[InstanceTemplateSpec, Any]):
    """Nothing: its groups count the VMs."""
