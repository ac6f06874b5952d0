"""The sequence model's kernels: quadrature and coordinate-wise Metropolis."""
