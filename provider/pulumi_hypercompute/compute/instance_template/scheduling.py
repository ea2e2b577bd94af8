"""How the VMs of an instance template are scheduled, and which reservations they use."""

import contextlib
from datetime import datetime
from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, EqualBy, Flag, Parse, ServerDefault
from ...core.schema.mapper import ALWAYS_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ..shared.spec import BETA_ONLY, MODELS, RESERVATION, Duration, one_of

RESERVATION_KEY = "compute.googleapis.com/reservation-name"
_ONE_TIMEOUT = Api("localSsdRecoveryTimeout", encode=lambda listed: listed[0], decode=lambda one: [one])


def _timestamp(value: Any) -> str:
    with contextlib.suppress(ValueError):
        if (instant := datetime.fromisoformat(values.text(value).upper())).tzinfo:
            return instant.isoformat().replace("+00:00", "Z")
    raise ValueError('give a time with its offset, such as "2030-01-31T18:00:00Z"')


class GracefulShutdown(Block):
    enabled: bool = False
    """Give the guest time to finish its work before the VM stops."""
    max_duration: Duration | None = None
    """How long, up to an hour. Default: 10 minutes."""


class NodeAffinity(Block):
    key: str
    """A label of sole-tenant nodes, such as "compute.googleapis.com/node-group-name"."""
    operator: Annotated[str, one_of("IN", "NOT_IN")]
    """"IN" or "NOT_IN"."""
    values: Annotated[list[str], Flag.UNORDERED] = []
    """The label's values."""


class OnInstanceStopAction(Block):
    discard_local_ssd: bool = False
    """Discard what is on local SSDs when a VM is stopped at the end of its run."""


class Scheduling(Block):
    hints: ClassVar[dict[str, str]] = {"maintenance_interval": BETA_ONLY}

    provisioning_model: Annotated[str | None, one_of(*MODELS.values()), ServerDefault()] = None
    """"STANDARD", "SPOT", "RESERVATION_BOUND" or "FLEX_START". Default: by `capacity`."""
    instance_termination_action: Annotated[str | None, one_of("STOP", "DELETE"), ServerDefault()] = None
    """"STOP" or "DELETE", when Google ends a VM. Default: by `capacity`."""
    on_host_maintenance: Annotated[str | None, one_of("TERMINATE", "MIGRATE"), ServerDefault()] = None
    """"TERMINATE" or "MIGRATE". Default: "TERMINATE" wherever Google cannot migrate the VM."""
    automatic_restart: Annotated[bool | None, ServerDefault()] = None
    """Restart a VM after a host error. Default: true, except for spot VMs."""
    preemptible: Annotated[bool | None, ServerDefault()] = None
    """The older form of spot, with a limit of 24 hours."""
    max_run_duration: Duration | None = None
    """The API's own way to say `max_run_duration`."""
    host_error_timeout_seconds: Annotated[int | None, Parse(values.between(90, 330))] = None
    """How long a host may be silent before it counts as failed, in steps of 30."""
    termination_time: Annotated[str | None, Parse(_timestamp), EqualBy(datetime.fromisoformat)] = None
    """When Google ends each VM, such as "2030-01-31T18:00:00Z", instead of `max_run_duration`."""
    on_instance_stop_action: OnInstanceStopAction = OnInstanceStopAction()
    """What a "STOP" at the end of the run does to local SSDs."""
    graceful_shutdown: GracefulShutdown = GracefulShutdown()
    """Time for the guest before a VM is stopped or deleted."""
    skip_guest_os_shutdown: bool = False
    """Power off at once, without waiting for the operating system."""
    preemption_notice_duration: Duration | None = None
    """How long a spot VM is warned before its shutdown begins."""
    local_ssd_recovery_timeouts: Annotated[list[Duration], _ONE_TIMEOUT] = []
    """One entry: how long to try to recover local SSDs after a host error, in whole hours up to 168."""
    availability_domain: Annotated[int | None, Parse(values.between(1, 8))] = None
    """The availability domain, of those in a spread placement policy."""
    node_affinities: Annotated[list[NodeAffinity], Flag.UNORDERED] = []
    """The sole-tenant nodes that VMs may run on."""
    min_node_cpus: int = 0
    """The fewest vCPUs that a VM takes on an overcommitted sole-tenant node."""


class SpecificReservation(Block):
    key: Annotated[str, ALWAYS_SENT] = RESERVATION_KEY
    """The label that picks the reservation. Default: its name."""
    values: Annotated[list[str], RESERVATION]
    """The reservation."""


class ReservationAffinity(Block):
    type: Annotated[
        str,
        Api("consumeReservationType"),
        one_of("ANY_RESERVATION", "NO_RESERVATION", "SPECIFIC_RESERVATION"),
    ]
    """"ANY_RESERVATION", "NO_RESERVATION" or "SPECIFIC_RESERVATION"."""
    specific_reservation: Annotated[SpecificReservation | None, Api("")] = None
    """The API's own way to say `reservation`."""

    @rule()
    def _named_if_specific(self, diags: Diagnostics) -> None:
        if (self.type == "SPECIFIC_RESERVATION") != (self.specific_reservation is not None):
            diags.error("type", 'specific_reservation and "SPECIFIC_RESERVATION" go together', self.type)
