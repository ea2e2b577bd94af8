"""What a cluster and its compute resources share."""
