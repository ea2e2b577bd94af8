"""The Cloud TPU service agent of a project."""

from typing import Annotated, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, Change, Flag, Parse
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.spec import MINUTE, Spec, Timeouts, configured

_ANY_TPU_ZONE = "us-central1-a"


class TpuServiceIdentityStatus(Block):
    email: str | None = None
    """The service agent's address."""
    member: str | None = None
    """The same as an IAM member: "serviceAccount:" and the address."""


class TpuServiceIdentitySpec(Spec):
    """Makes sure that a project has its Cloud TPU service agent, so that roles can be granted to it.

    Google has no call that deletes the agent. Removing this resource only forgets it.
    """

    noun: ClassVar[str] = "TPU service identity"
    Status: ClassVar[type[Block]] = TpuServiceIdentityStatus
    timeouts: ClassVar[Timeouts] = Timeouts(create=5 * MINUTE, update=5 * MINUTE, delete=MINUTE)
    always_known: ClassVar[tuple[str, ...]] = ("project", "zone", "email", "member")
    hints: ClassVar[dict[str, str]] = {"service": "leave it out: it is always tpu.googleapis.com"}

    project: Annotated[str | None, Change.REPLACE, Parse(values.project), Flag.IN_ID] = None
    """The Google Cloud project. Default: `gcp:project`."""
    zone: Annotated[str | None, Change.NEVER, Flag.DEFAULTED, Parse(values.zone)] = None
    """Where to ask. Every zone gives the same agent. Default: `gcp:zone`, or else us-central1-a."""

    @rule()
    def _find_project(self, diags: Diagnostics) -> None:
        if self.project is None:
            self.project = configured(diags, "project", values.project)

    @rule()
    def _find_zone(self, diags: Diagnostics) -> None:
        if self.zone is None:
            self.zone = configured(diags, "zone", values.zone) if diags.context.zone else _ANY_TPU_ZONE
