"""What a workload policy holds."""

from typing import Any

from ...core.schema.usage import Holder
from .spec import WorkloadPolicySpec


class WorkloadPolicyHolder(Holder[WorkloadPolicySpec, Any]):
    """Nothing: its groups count the VMs."""
