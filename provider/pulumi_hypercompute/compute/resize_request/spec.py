"""A resize request."""

from typing import Annotated, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, Flag, Parse
from ...core.schema.mapper import NOT_SENT
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import Location, is_zone, last
from ...core.schema.spec import HOUR, MINUTE, Timeouts, WaitUntil, configured
from ...core.schema.unknown import UNKNOWN
from ..instance_group.blocks import MembersStatus
from ..instance_group.sizes import most_vms
from ..shared.spec import GROUP, SHORT_NAME, ComputeSpec, Duration, check_run_length


class ResizeRequestStatus(MembersStatus):
    state: str | None = None
    """"CREATING", "ACCEPTED" (queued), "SUCCEEDED", "FAILED" or "CANCELLED"."""
    last_error: Annotated[str | None, Flag.PROSE] = None
    """Why it failed, or why it is still queued."""


class ResizeRequestSpec(ComputeSpec):
    """A request that queues for VMs and adds them to a GPU group at once. It counts as created once they run.

    Deleting it cancels it while it is queued. VMs that it has made stay until their run ends or their
    group goes, and it is not renewed when they do.
    """

    noun: ClassVar[str] = "resize request"
    fixed_outputs: ClassVar[tuple[str, ...]] = ("self_link", "creation_timestamp")
    collection: ClassVar[str] = "resizeRequests"
    Status: ClassVar[type[Block]] = ResizeRequestStatus
    billing: ClassVar[str] = "Google is still trying to add the VMs, which may be billing at any time."
    timeouts: ClassVar[Timeouts] = Timeouts(create=12 * HOUR, update=12 * HOUR, delete=30 * MINUTE)
    always_known: ClassVar[tuple[str, ...]] = (*ComputeSpec.always_known, "state", "self_link")
    hints: ClassVar[dict[str, str]] = ComputeSpec.hints | {
        "group": 'did you mean "instance_group_manager"?',
        "max_run_duration": 'say requested_run_duration={"seconds": ...}',
    }

    instance_group_manager: Annotated[str, NOT_SENT, GROUP, Flag.IN_ID]
    """The group's id, or its name."""
    zone: Annotated[str | None, NOT_SENT, Parse(values.zone), Flag.IN_ID] = None
    """The zone of a group that is given by name. Default: `gcp:zone`."""
    region: Annotated[str | None, NOT_SENT, Parse(values.region), Flag.IN_ID] = None
    """The region of a regional group that is given by name."""
    resize_by: Annotated[int | None, Parse(values.between(1, 2000))] = None
    """How many VMs to add."""
    instance_names: Annotated[list[str], NOT_SENT, Flag.UNORDERED, SHORT_NAME] = []
    """The names of the VMs to add, instead of `resize_by`."""
    requested_run_duration: Duration | None = None
    """How long the VMs run before Google deletes them. Default: the template's `max_run_duration`."""
    wait_until: WaitUntil = "ready"
    """"ready", or "queued" to return once Google has accepted the request."""

    def location(self) -> Location:
        return Location(self.project or "", self.region if self.zone is None else self.zone)

    def group_id(self) -> str:
        where = f"zones/{self.zone}" if self.zone else f"regions/{self.region}"
        return f"projects/{self.project}/{where}/{GROUP.collection}/{last(self.instance_group_manager)}"

    def resource_id(self) -> str:
        return f"{self.group_id()}/{self.collection}/{self.name}"

    def count(self) -> int:
        return self.resize_by or len(self.instance_names)

    @rule("project")
    def _find_project(self, diags: Diagnostics) -> None:
        if named := Location.of(self.instance_group_manager).project:
            if self.project not in (None, named):
                diags.error("project", f"the group is in {named}; leave project out", self.project)
            self.project = named
        super()._find_project(diags)

    @rule()
    def _find_location(self, diags: Diagnostics) -> None:
        given = [name for name in ("zone", "region") if getattr(self, name) is not None]
        if len(given) > 1:
            diags.error("region", "it excludes zone; keep only one of the two", self.region)
        elif self.instance_group_manager is UNKNOWN:
            if not given:
                self.zone = self.region = UNKNOWN
        elif named := GROUP.location_of(self.instance_group_manager):
            if given and getattr(self, given[0]) != named:
                diags.error(given[0], f"the group is in {named}; leave this out", getattr(self, given[0]))
            self.zone, self.region = (named, None) if is_zone(named) else (None, named)
        elif not given:
            self.zone = configured(diags, "zone", values.zone)
        self.instance_group_manager = self.group_id()

    @rule()
    def _check_count(self, diags: Diagnostics) -> None:
        if (self.resize_by is None) == (not self.instance_names):
            diags.error("resize_by", "give either this or instance_names")
        elif len(set(self.instance_names)) < len(self.instance_names):
            diags.error("instance_names", "a name appears twice; make each distinct", self.instance_names)

    @rule()
    def _check_limit(self, diags: Diagnostics) -> None:
        if self.count() > (most := most_vms(regional=bool(self.region), paginated=False)):
            where = "resize_by" if self.resize_by else "instance_names"
            diags.error(
                where, f"a group here holds {most} VMs by default; ask in several requests", self.count()
            )

    @rule()
    def _check_duration(self, diags: Diagnostics) -> None:
        if run := self.requested_run_duration:
            check_run_length(diags, "requested_run_duration.seconds", run.seconds, run.seconds)
