"""The posteriors behind `denoise`."""
