"""The fields and checks that Compute Engine resources share."""

import re
from typing import Annotated, Any, ClassVar

from ...catalog.capacity import KINDS
from ...core.schema import values
from ...core.schema.fields import Block, EqualBy, Keys, Parse, ServerDefault
from ...core.schema.mapper import NOT_SENT
from ...core.schema.owner_tags import split_description
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import Ref, last, region_of, relative
from ...core.schema.spec import MINUTE, CloudSpec, Timeouts, configured

TEMPLATE = Ref("instanceTemplates", "global")
POLICY = Ref("resourcePolicies", "regions")
GROUP = Ref("instanceGroupManagers", "zones")

MODELS = {name: kind.provisioning_model for name, kind in KINDS.items()}
CAPACITY = Parse(values.choice(*MODELS, **{model: capacity for capacity, model in MODELS.items()}))
SHORTEST_RUN, LONGEST_RUN = 600, 604800
_LONGEST_DESCRIPTION = 1900  # Google allows 2048, and the owner tag takes a line.
_RESERVATION = re.compile(
    r"(?:(?:projects/(?P<project>[-a-z0-9.:]+)/)?(?:zones/[-a-z0-9]+/)?reservations/)?"
    r"(?P<name>[a-z][-a-z0-9]*(?:/reservationBlocks/[-a-z0-9]+(?:/reservationSubBlocks/[-a-z0-9]+)?)?)"
)
SHORT_NAME = Parse(
    values.matching(
        r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?",
        "give a name of lower-case letters, digits and inner hyphens",
        lambda value: last(values.lower(value)),
    )
)
PlainLabels = Annotated[dict[str, str], Keys(values.label_key), Parse(values.label_value)]
API_WORD = Parse(
    values.matching(
        r"[A-Z][A-Z0-9_]*",
        "give one of Google's names, in letters, digits and underscores",
        lambda value: values.text(value).upper().replace("-", "_"),
    )
)
"""A word from a list that Google keeps adding to."""
BETA_ONLY = "only Google's beta API has it, and this library calls v1; pulumi-gcp's resource can set it"


def server_default(value: object) -> ServerDefault:
    return ServerDefault(lambda found, _: bool(found == value))


def one_of(*options: str) -> Parse:
    return Parse(values.choice(*options))


def _reservation(value: Any) -> str:
    """A reservation as an affinity names it: with no zone, and with a project only if one was given."""
    if (match := _RESERVATION.fullmatch(relative(values.text(value)))) is None:
        raise ValueError("give a name, or projects/PROJECT/reservations/NAME for a shared reservation")
    return f"projects/{match['project']}/reservations/{match['name']}" if match["project"] else match["name"]


RESERVATION = Parse(_reservation)


def local_reservation(reservation: str, project: str | None) -> str:
    return reservation.removeprefix(f"projects/{project}/reservations/")


class Duration(Block):
    seconds: Annotated[int, Parse(values.seconds)]
    """Seconds, or a duration such as "4h"."""
    nanos: Annotated[int, Parse(values.between(0, 999_999_999))] = 0
    """A fraction of a second."""


def check_run_length(diags: Diagnostics, where: str, seconds: int, written: Any) -> None:
    if not SHORTEST_RUN <= seconds <= LONGEST_RUN:
        diags.error(where, 'flex-start VMs run from 10 minutes to 7 days; give "10m" to "7d"', written)


RunDuration = Annotated[str | None, NOT_SENT, Parse(values.duration), EqualBy(values.seconds)]


def configured_region(diags: Diagnostics) -> str | None:
    """`gcp:region`, or the region of `gcp:zone`."""
    if diags.context.region:
        return diags.normalize("gcp:region", diags.context.region, values.region)  # type: ignore[no-any-return]
    return diags.context.zone and region_of(diags.normalize("gcp:zone", diags.context.zone, values.zone))


def zone_or_region(diags: Diagnostics, zone: str | None, region: str | None) -> tuple[str | None, str | None]:
    """Where a group goes: in the one that is given, or else in `gcp:zone`, or else in `gcp:region`."""
    if zone is not None and region is not None:
        diags.error("region", "it excludes zone; keep only one of the two", region)
    elif zone is None and region is None:
        if diags.context.zone is None and diags.context.region is not None:
            return None, configured(diags, "region", values.region)
        return configured(diags, "zone", values.zone), None
    return zone, region


def check_region(diags: Diagnostics, where: str, kind: Ref, reference: Any, home: Any, noun: str) -> None:
    """Reports a reference that names a region other than `home`, where the group or slice is."""
    if kind.location_of(reference or "") not in (None, home):
        diags.error(where, f"it must be in {home}, as the {noun} is", reference)


class ComputeStatus(Block):
    self_link: str | None = None
    """Its URL."""
    creation_timestamp: str | None = None
    """When it was created."""


class ComputeSpec(CloudSpec):
    hints: ClassVar[dict[str, str]] = {
        "labels": "Compute Engine has no labels on this resource; put them on the instance template"
    }

    description: Annotated[str, NOT_SENT, Parse(values.verbatim)] = ""
    """Free text. The owner tag is added as its last line."""

    def resource_id(self) -> str:
        location = self.location()
        scope = "regions" if location.zone_or_region == location.region else "zones"
        where = f"{scope}/{location.zone_or_region}" if location.zone_or_region else "global"
        return f"projects/{self.project}/{where}/{self.collection}/{self.name}"

    @rule()
    def _check_description(self, diags: Diagnostics) -> None:
        if len(self.description) > _LONGEST_DESCRIPTION:
            diags.error("description", f"shorten it to {_LONGEST_DESCRIPTION} characters", self.description)
        if split_description(self.description)[1]:
            diags.error("description", 'leave out the line that starts with "pulumi-hypercompute"')


class ImmutableSpec(ComputeSpec):
    """A template or policy. Google cannot edit one, nor delete it while a group uses it."""

    Status: ClassVar[type[Block]] = ComputeStatus
    timeouts: ClassVar[Timeouts] = Timeouts(create=10 * MINUTE, update=10 * MINUTE, delete=10 * MINUTE)
    creates_first: ClassVar[bool] = True
    billing: ClassVar[str] = "Google does not charge for it."
