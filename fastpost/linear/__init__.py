"""The parts of `LinearModel`, the posterior behind `deconvolve` and `invert`."""
