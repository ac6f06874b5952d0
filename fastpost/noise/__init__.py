"""One model of the noise, for every task: its level, variation, spectrum and tails."""
