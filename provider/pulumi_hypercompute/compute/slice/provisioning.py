"""How a slice asks for its capacity: the provisioning model, the placement, and all or nothing."""

from dataclasses import dataclass

from ...catalog import machines
from ...catalog.capacity import KINDS
from ..instance_template.scheduling import ReservationAffinity, Scheduling
from ..instance_template.spec import InstanceTemplateSpec

ARGUMENTS = ("capacity", "reservation", "scheduling", "reservation_affinity")
_BOUND = KINDS["reserved"].provisioning_model


@dataclass(frozen=True)
class Provisioning:
    capacity: str
    reservation: str | None
    """The one that is named, in either way."""
    model: str
    """The provisioning model that the template will send."""
    chosen_model: str | None
    """The model to state in the template, where its own default would be wrong or a guess."""
    machine_type: str

    @classmethod
    def of(
        cls,
        machine_type: str,
        capacity: str | None,
        reservation: str | None,
        scheduling: Scheduling,
        reservation_affinity: ReservationAffinity | None,
    ) -> "Provisioning":
        template = InstanceTemplateSpec(
            machine_type=machine_type,
            reservation=reservation,
            scheduling=scheduling,
            reservation_affinity=reservation_affinity,
        )
        capacity, named = capacity or template.implied_capacity(), template.named_reservation()
        row, chosen = machines.family(machine_type), None
        if named and scheduling.provisioning_model is None:
            if _names_block(named) or row.dense_reservations:
                # The template's own default for `reservation` is right for these.
                chosen = None if reservation and row.dense_reservations else _BOUND
            elif row.accelerator == "GPU" and "reserved" not in row.policy_capacities:
                chosen = "STANDARD"
        model = chosen or template.replace(capacity=capacity).provisioning_model()
        return cls(capacity, named, model, chosen, machine_type)

    @property
    def placement_capacity(self) -> str:
        """The kind of capacity as the rules for workload policies see it."""
        return "on-demand" if self.model == "STANDARD" else self.capacity

    @property
    def takes_policy(self) -> bool:
        """Whether Google documents a workload policy for these GPU VMs. A named block places them itself."""
        offered = self.placement_capacity in machines.family(self.machine_type).policy_capacities
        return offered and not _names_block(self.reservation or "")

    @property
    def by_resize_request(self) -> bool:
        """Bulk mode is for TPUs alone, and Google takes no resize request for spot or on-demand VMs."""
        return self.capacity == "flex-start" and machines.family(self.machine_type).resize_requests


def _names_block(reservation: str) -> bool:
    return "/reservationBlocks/" in reservation
