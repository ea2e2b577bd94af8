"""The Cloud TPU API."""
