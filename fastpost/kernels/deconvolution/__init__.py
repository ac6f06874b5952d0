"""The loops of the sampler behind `deconvolve` and `invert`."""
