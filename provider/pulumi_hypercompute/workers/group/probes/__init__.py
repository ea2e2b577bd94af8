"""The ways to ask a worker whether it is ready."""
