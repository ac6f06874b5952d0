"""`SequenceModel`, its samplers and its exact posterior."""
