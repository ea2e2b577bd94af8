"""The Compute Engine API: resource policies, instance templates and managed instance groups."""
