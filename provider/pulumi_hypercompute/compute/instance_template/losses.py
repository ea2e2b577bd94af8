"""What changes cost an instance template."""

from ..shared.losses import ImmutableLosses


class InstanceTemplateLosses(ImmutableLosses):
    """Nothing is lost with it: Google keeps it for as long as a group uses it."""
