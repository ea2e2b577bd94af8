"""How many VMs Google lets a group have."""

POOLS = ("target_size", "target_stopped_size", "target_suspended_size")
"""The fields that add up to a group's VMs."""


def most_vms(*, regional: bool, paginated: bool) -> int:
    """Listing its VMs in pages doubles a group's limit."""
    return 1000 * (2 if regional else 1) * (2 if paginated else 1)
