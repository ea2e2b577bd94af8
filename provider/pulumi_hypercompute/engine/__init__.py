"""Every provider operation, with state and secrets, for any host. It imports no Pulumi."""

RECORD_KEY = "__hc"
"""The property that holds all but arguments and status. Pulumi's diffs omit keys that start with "__"."""
