"""Where draws go: memory or a chain file. Nothing else writes with h5py."""
