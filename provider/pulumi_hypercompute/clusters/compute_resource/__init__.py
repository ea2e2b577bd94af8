"""ComputeResource."""
