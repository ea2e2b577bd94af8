"""What replacing a template or a policy costs."""

from collections.abc import Iterator

from ...core.schema.losses import Losses
from .spec import ComputeStatus, ImmutableSpec


class ImmutableLosses(Losses[ImmutableSpec, ComputeStatus]):
    def delete_notes(self) -> Iterator[str]:
        yield (
            f"Google refuses to delete the {self.current.noun} while a group uses it. "
            "Leave out name=, or change it, to create the new one first."
        )
