"""What every resource shares. It imports no API family."""
