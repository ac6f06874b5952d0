"""Binning a sample, whitened pCN, and the heights of a log density that is a series."""
