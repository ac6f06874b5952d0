"""The posterior behind `deconvolve` and `invert`."""
