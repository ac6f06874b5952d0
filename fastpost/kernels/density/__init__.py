"""Binning a sample, and whitened pCN."""
