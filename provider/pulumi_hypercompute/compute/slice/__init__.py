"""AcceleratorSlice."""
