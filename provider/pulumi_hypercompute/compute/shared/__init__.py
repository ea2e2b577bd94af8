"""What the Compute Engine resources share."""
