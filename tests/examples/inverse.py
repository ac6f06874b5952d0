import numpy as np

import fastpost as fp

Y = np.array([0.3, 0.02, -0.01])
PRIOR = fp.SeriesPrior(fp.Laplace(), 0.5)

EXAMPLES = [
    fp.InverseModel(Y, fp.operators.Heat(), 1e-3, fp.SeriesPrior(fp.Gaussian(), 1.0), 1.0, 0.1),
    fp.InverseModel(Y, fp.operators.Convolution(symmetric=False), 1e-3, PRIOR, Y, 0.01),
    fp.InverseModel(Y, fp.operators.Matrix(bandwidth=1), 1e-3, PRIOR, np.eye(3), 0.01),
    fp.InverseModel(Y, fp.operators.Blur(), 1e-3, fp.Laplace(), 0.1, 0.01),
]
