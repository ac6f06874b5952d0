"""The loops of the denoiser."""
