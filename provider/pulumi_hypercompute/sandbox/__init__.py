"""Runs the Pulumi CLI where it can reach neither a real stack nor a real cloud."""
