"""Data in the user's units in, a `Fit` out."""
