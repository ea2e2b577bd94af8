"""What changes cost a worker group."""

from typing import Any

from ...core.schema.losses import Losses
from .spec import WorkerGroupSpec


class WorkerGroupLosses(Losses[WorkerGroupSpec, Any]):
    """Nothing is lost: it only watches machines that other resources own."""
