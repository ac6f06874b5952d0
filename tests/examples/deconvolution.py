import numpy as np

import fastpost as fp

Y = np.sin(np.arange(12.0))
KERNEL = np.array([0.5, 0.3, 0.2])

EXAMPLES = [
    fp.deconvolve(Y, KERNEL, 0.01, sigma=0.2).model,
    fp.deconvolve(Y, KERNEL, sigma=0.2, nonnegative=True).model,
    fp.deconvolve(np.outer(Y, Y), np.outer(KERNEL, KERNEL), sigma=0.2).model,
    fp.deconvolve(Y, KERNEL, 0.01, sigma=0.2, prior=fp.Cauchy(), draws=2).model,
]
