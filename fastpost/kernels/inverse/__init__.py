"""The joint samplers of a function and an unknown operator."""
