"""The four kinds of capacity, and what each API calls them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capacity:
    name: str
    provisioning_model: str
    """Compute Engine's name. A reservation that is neither dense nor in calendar mode takes STANDARD."""
    termination_action: str | None
    """What Compute Engine does with a VM that it takes back."""
    cluster_config: str
    """The field of a cluster's ComputeResourceConfig."""


KINDS = {
    kind.name: kind
    for kind in (
        Capacity("on-demand", "STANDARD", None, "new_on_demand_instances"),
        Capacity("spot", "SPOT", "STOP", "new_spot_instances"),
        Capacity("reserved", "RESERVATION_BOUND", "DELETE", "new_reserved_instances"),
        Capacity("flex-start", "FLEX_START", "DELETE", "new_flex_start_instances"),
    )
}
