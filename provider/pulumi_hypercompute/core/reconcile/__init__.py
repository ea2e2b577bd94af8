"""The driver, which creates, updates, reads and deletes any resource."""
