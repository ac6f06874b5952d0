"""From a sample of any size to the bins, atoms and grid that `density` fits."""
