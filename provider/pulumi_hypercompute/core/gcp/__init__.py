"""Credentials, retries, API errors and the wait loop."""
