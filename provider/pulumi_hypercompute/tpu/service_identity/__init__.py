"""TpuServiceIdentity."""
