"""Every provider operation, with state and secrets, for any host. It imports no Pulumi."""
