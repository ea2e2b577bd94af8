"""Loads just the parts of google-cloud-compute that are used.

The package's `__init__` imports all of its 120 services, which more than doubles the cost. It is put off
until somebody asks the package itself for a name, so other code in the process sees no difference.
"""

from __future__ import annotations

import gc
import importlib
import importlib.util
import sys
import threading
from typing import Any

from ...core.schema.spelling import snake

_PACKAGE = "google.cloud.compute_v1"
_LOCK = threading.RLock()


def message_class(name: str) -> Any:
    return getattr(_load("types.compute"), name)


def client_class(service: str) -> Any:
    return getattr(_load(f"services.{snake(service)}"), f"{service}Client")


def _load(module: str) -> Any:
    with _LOCK:
        if _PACKAGE not in sys.modules:
            _register_unopened()
        # The import makes a great many objects that all stay, so collecting meanwhile is wasted time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return importlib.import_module(f"{_PACKAGE}.{module}")
        finally:
            if collecting:
                gc.enable()


def _register_unopened() -> None:
    spec = importlib.util.find_spec(_PACKAGE)
    if spec is None or spec.loader is None:
        return
    package, loader = importlib.util.module_from_spec(spec), spec.loader

    def open_on_demand(name: str) -> Any:
        if not (name[:1].isupper() or name in ("__all__", "__version__")):
            raise AttributeError(name)  # A submodule, which Python then imports by itself.
        with _LOCK:
            if vars(package).pop("__getattr__", None):
                loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = open_on_demand
    sys.modules[_PACKAGE] = package
    vars(sys.modules["google.cloud"])["compute_v1"] = package
