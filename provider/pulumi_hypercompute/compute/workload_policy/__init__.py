"""WorkloadPolicy."""
