"""WorkerGroup."""
