"""The stack's limits, quota before deletion, and pre-flight. `guard` is what the operations call."""
