"""TpuQueuedResource."""
