"""`RegressionModel`, and the sampler that it shares with the models of densities."""
