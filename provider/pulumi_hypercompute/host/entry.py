"""The entry point that every state file names. It must stay importable, under this name, for good."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .provider import Provider

RECORD_KEY = "__hc"
"""The property that holds what is no argument. Pulumi leaves keys that start with "__" out of its diffs."""


def token(kind: str) -> str:
    """The `__provider` of a kind: a pickle, written by hand so that it never varies, of `provider(kind)`."""
    return base64.b64encode(f"cpulumi_hypercompute.host.entry\nprovider\n(V{kind}\ntR.".encode()).decode()


def provider(kind: str) -> Provider:
    from ..engine.runtime import process_runtime
    from .provider import Provider

    return Provider(kind, process_runtime())
