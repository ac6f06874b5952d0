"""`DensityModel`, and the model behind `density`."""
