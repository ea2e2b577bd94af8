"""What TPU nodes and queued resources share."""
