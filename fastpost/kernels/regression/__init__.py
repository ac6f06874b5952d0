"""The sampler for a series of local atoms under any likelihood of independent cells."""
