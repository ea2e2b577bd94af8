"""Observe, create, update and delete: a module for each resource, and one driver for all. No Pulumi."""
