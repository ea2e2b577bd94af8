"""The Hypercompute Cluster API."""

from . import clusters  # noqa: F401
