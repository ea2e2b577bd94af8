"""What changes cost a workload policy."""

from ..shared.losses import ImmutableLosses


class WorkloadPolicyLosses(ImmutableLosses):
    """Nothing is lost with it: Google keeps it for as long as a group uses it."""
