"""The Compute Engine API: resource policies, instance templates and managed instance groups."""

from . import group_status, groups, images, lookups, reads, resize_requests, templates, vm_reads  # noqa: F401
