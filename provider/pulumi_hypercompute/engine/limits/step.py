"""One resource's create, update or replacement, in terms of what it holds before and after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...core.reconcile.state import StoredState
from ...core.schema.fields import fields_of
from ...core.schema.losses import Loss, Lost, losses_of, total
from ...core.schema.spec import Spec
from ...core.schema.unknown import UNKNOWN
from ...core.schema.usage import Holder, Usage, holder_of, known, total_chips, with_source

AnyHolder = Holder[Any, Any]
Stored = StoredState[Any, Any]
Usages = tuple[Usage, ...]


def project_of(spec: Spec) -> str | None:
    return known(lambda: getattr(spec, "project", None))


def holds_chips(stored: Stored) -> bool:
    """False for a resource that has died, and has lost its chips with that."""
    if not stored.dead:
        return True
    return any(loss.kind is Lost.CHIPS for loss in losses_of(stored.spec, stored.status).of_delete())


@dataclass(frozen=True)
class Step:
    spec: Spec
    stored: Stored | None
    sources: Mapping[str, AnyHolder]
    """The stack's templates and groups, by id."""
    replaces: bool = False
    overlaps: bool = False
    """Whether the old one is deleted only once the new one exists."""
    losses: Sequence[Loss] = ()
    heals_only: bool = False
    """Whether a fleet begins no roll and no shrink in this run, whatever its losses say."""
    has_unknowns: bool = False
    secret_paths: frozenset[str] = frozenset()

    @cached_property
    def old(self) -> AnyHolder | None:
        if self.stored is None:
            return None
        return with_source(holder_of(self.stored.spec, self.stored.status), self.sources)

    @cached_property
    def new(self) -> AnyHolder:
        return self._holder(self.spec)

    def _holder(self, spec: Spec) -> AnyHolder:
        in_place = (self.stored.status, self.stored.spec) if self.stored and not self.replaces else ()
        return with_source(holder_of(spec, *in_place), self.sources)

    @cached_property
    def live(self) -> AnyHolder | None:
        """`old`, unless its chips are gone."""
        return self.old if self.stored and holds_chips(self.stored) and not self.stored.deleting else None

    @cached_property
    def is_secret(self) -> bool:
        """Whether a secret decides its type, capacity or count, which a message must then not give away."""
        names = fields_of(type(self.spec)).keys() & {path.partition(".")[0] for path in self.secret_paths}
        return (
            bool(names)
            and self._holder(self.spec.replace(**dict.fromkeys(names, UNKNOWN))).usage != self.new.usage
        )

    @property
    def _shrinks_by(self) -> int:
        return total_chips(self.old.usage if self.old else ()) - total_chips(self.new.usage)

    @property
    def released(self) -> list[Loss]:
        """The running chips that it gives up by replacing, rolling, shrinking or stopping."""
        if self.heals_only and not self.replaces:
            return []
        return [loss for loss in self.losses if loss.kind is Lost.CHIPS and not loss.routine]

    @property
    def rolls(self) -> bool:
        """Whether it gives up running chips in order to get others."""
        if not (self.old and self.new.usage and self.released):
            return False
        fewer = total_chips(self.old.existing()) - total_chips(self.new.usage)
        return self.replaces or total(self.released, Lost.CHIPS) > max(fewer, 0)

    @property
    def acquires(self) -> bool:
        """Whether it asks for machines although it may declare no more: to heal, or as a surge."""
        if self.live is None or self.replaces or self._shrinks_by > 0:
            return False
        surges = any(usage.surge or usage.move_back for usage in self.new.usage)
        lacks = total_chips(self.live.existing()) < total_chips(self.live.usage)
        return lacks or (surges and any(loss.kind is Lost.CHIPS for loss in self.losses))
