import numpy as np

import fastpost as fp
from fastpost.tasks.density.design import design
from fastpost.tasks.density.sketch import Sketch

COUNTS = [0, 0, 1, 7, 30, 62, 41, 12, 3, 0, 0, 0, 0, 0, 0, 0]
POINTS = Sketch.of_points(np.random.default_rng(0).standard_normal(30))

EXAMPLES = [
    fp.DensityModel(COUNTS, "db2"),
    fp.DensityModel(COUNTS, "db2", sampler="pcn"),
    fp.RegressionModel(
        [0, 1, np.nan, 7, 30, 62, 41, 12], fp.likelihoods.Binomial(70), wavelet="db2"
    ),
    design(POINTS, False, (-np.inf, np.inf), fp.Cauchy(), 1.0),
]
