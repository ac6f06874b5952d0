"""The parts of the default denoiser: shifted bases, their priors, and the mixture of them."""
