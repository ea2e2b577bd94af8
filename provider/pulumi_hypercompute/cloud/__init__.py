"""Talking to Google: settings, credentials, retries, waiting, and a module for each API."""
