"""Accelerator shapes and machine types, as data."""
