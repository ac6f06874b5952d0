"""One driver for every model, the runs that it makes, and their diagnostics."""
