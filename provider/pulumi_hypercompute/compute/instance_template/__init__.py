"""InstanceTemplate."""
