"""Pulumi's side: the dynamic provider, the stored format, and the upgrade of the process that hosts it."""
