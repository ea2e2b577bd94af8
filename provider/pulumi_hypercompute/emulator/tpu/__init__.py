"""The Cloud TPU API: nodes and queued resources."""

from . import lookups, maintenance, nodes, queued_resources  # noqa: F401
