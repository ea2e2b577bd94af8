"""The adapter for Pulumi's native plugin protocol: `pulumi-resource-hypercompute`."""
