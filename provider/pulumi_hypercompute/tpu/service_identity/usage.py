"""What the TPU service identity holds."""

from typing import Any

from ...core.schema.usage import Holder
from .spec import TpuServiceIdentitySpec


class TpuServiceIdentityHolder(Holder[TpuServiceIdentitySpec, Any]):
    """Nothing."""
