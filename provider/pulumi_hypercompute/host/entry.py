"""The entry point that every state file names. It must stay importable, under this name, for good."""

import os

from ..engine.runtime import Runtime
from .provider import Provider
from .sdk_patches import Patches

_RUNTIME = Runtime(os.environ)
_PATCHES = Patches()


def provider(kind: str) -> Provider:
    return Provider(kind, _RUNTIME, _PATCHES)
