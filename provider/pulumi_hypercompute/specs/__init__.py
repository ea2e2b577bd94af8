"""What each resource's arguments mean: their types, checks, equality and change policy. No I/O."""
