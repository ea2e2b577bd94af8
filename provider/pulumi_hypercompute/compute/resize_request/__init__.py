"""ResizeRequest."""
