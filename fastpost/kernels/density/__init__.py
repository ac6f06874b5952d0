"""Binning a sample, and sampling a log density that is a series."""
