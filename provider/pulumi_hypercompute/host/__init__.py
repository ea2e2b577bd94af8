"""The adapter for Pulumi's dynamic provider host."""
