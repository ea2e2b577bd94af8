"""Asking workers for their devices. Each probe is one round, and returns plain data."""
