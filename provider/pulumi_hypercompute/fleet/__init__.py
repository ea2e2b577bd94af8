"""Fleet: a number of slices, held over several zones and kinds of capacity."""
