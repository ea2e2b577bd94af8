"""The Hypercompute Cluster API."""

from . import clusters, nodes  # noqa: F401
