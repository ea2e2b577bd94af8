"""The Cloud TPU API: nodes and queued resources."""

from . import lookups, nodes, queued_resources  # noqa: F401
