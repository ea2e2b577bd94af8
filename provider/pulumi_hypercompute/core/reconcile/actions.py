"""The driver's counterpart for resources that own no cloud object."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ...errors import RefusedError
from .lifecycle import Action
from .state import DesiredState, StoredState


@dataclass(frozen=True)
class ActionDriver:
    action: Action[Any]

    def create(self, desired: DesiredState) -> StoredState:
        status = self.action.run(desired.spec, None)
        return StoredState(
            id=self.action.resource_id(desired.spec, desired.owner), status=status, **vars(desired)
        )

    def update(self, stored: StoredState, desired: DesiredState) -> StoredState:
        return replace(stored, status=self.action.run(desired.spec, stored.status), **vars(desired))

    def read(self, stored: StoredState) -> StoredState | None:
        return stored if self.action.holds(stored.spec, stored.status) else None

    def get(self, resource_id: str) -> StoredState:
        raise RefusedError("This resource is no cloud object, so there is nothing to get.")

    def delete(self, stored: StoredState) -> None:
        pass
