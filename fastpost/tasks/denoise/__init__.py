"""`denoise`."""
