"""The driver's counterpart for resources that own no cloud object."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ...errors import RefusedError
from .lifecycle import Action
from .state import Intent, Record


@dataclass(frozen=True)
class ActionDriver:
    action: Action[Any]

    def create(self, intent: Intent) -> Record:
        status = self.action.run(intent.spec, None)
        return Record(id=self.action.resource_id(intent.spec, intent.owner), status=status, **vars(intent))

    def update(self, record: Record, intent: Intent) -> Record:
        return replace(record, status=self.action.run(intent.spec, record.status), **vars(intent))

    def read(self, record: Record) -> Record | None:
        return record if self.action.holds(record.spec, record.status) else None

    def get(self, resource_id: str) -> Record:
        raise RefusedError("This resource is no cloud object, so there is nothing to get.")

    def delete(self, record: Record) -> None:
        pass
