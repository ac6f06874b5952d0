"""The chain file: the only code that knows HDF5's part in it."""
