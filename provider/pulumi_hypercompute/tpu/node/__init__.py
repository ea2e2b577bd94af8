"""TpuNode."""
