"""Posteriors that the driver can sample, one module each."""
