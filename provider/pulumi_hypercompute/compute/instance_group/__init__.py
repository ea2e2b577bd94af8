"""InstanceGroup."""
