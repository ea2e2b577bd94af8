"""The Hypercompute Cluster API."""
