"""Quota limits, their use, reservations and offered types, as Google reports them."""
