"""What `deconvolve` and `invert` do to turn a user's problem into a tuned `LinearModel`."""
