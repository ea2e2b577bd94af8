"""What changes cost the TPU service identity."""

from typing import Any

from ...core.schema.losses import Losses
from .spec import TpuServiceIdentitySpec


class TpuServiceIdentityLosses(Losses[TpuServiceIdentitySpec, Any]):
    """Nothing is lost: Google never deletes a service identity."""
