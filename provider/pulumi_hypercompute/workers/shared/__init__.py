"""Worker addresses, reports and launch settings."""
