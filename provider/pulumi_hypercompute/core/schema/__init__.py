"""Fields, parsing and the differ. It makes no call."""
