"""Galerkin's projection estimator, and the choice of its level (Trabs, sections 3 to 5)."""
