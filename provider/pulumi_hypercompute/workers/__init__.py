"""The worker VMs of nodes, queued resources and groups."""
