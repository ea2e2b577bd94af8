"""Nodes, queued resources and groups as lists of hosts."""
