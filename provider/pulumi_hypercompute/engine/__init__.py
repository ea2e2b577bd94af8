"""Check, diff, state and secrets, for any host. It imports no Pulumi."""
