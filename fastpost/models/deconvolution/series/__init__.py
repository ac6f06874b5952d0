"""The exact sampler for a user's own series prior."""
