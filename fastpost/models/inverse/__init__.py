"""`InverseModel` and its samplers."""
