"""Runs commands on workers, through gcloud or OpenSSH."""
