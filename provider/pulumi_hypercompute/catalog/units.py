"""What one VM of a machine type holds."""

from ..core.schema.usage import Unit
from . import machines


def vm_unit(machine_type: str | None) -> Unit | None:
    """None for a machine type that surely comes with no accelerator."""
    if not machine_type:
        return Unit(vms=1)
    row = machines.family(machine_type)
    if row.name and row.accelerator is None:
        return None
    return Unit(machine_type, row.model, machines.chips(machine_type) or None, 1)
