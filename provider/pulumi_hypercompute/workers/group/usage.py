"""What a worker group holds."""

from typing import Any

from ...core.schema.usage import Holder
from .spec import WorkerGroupSpec


class WorkerGroupHolder(Holder[WorkerGroupSpec, Any]):
    """Nothing: its workers belong to other resources."""
