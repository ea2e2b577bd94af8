"""Pulumi resources for Google Cloud accelerator capacity."""
