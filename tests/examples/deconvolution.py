import numpy as np

import fastpost as fp
from fastpost.models.deconvolution.likelihood import LinearLikelihood
from fastpost.models.deconvolution.maps import BlurMap
from fastpost.models.deconvolution.model import Component, LinearModel
from fastpost.models.deconvolution.prior import BandPrior
from fastpost.models.deconvolution.pyramid import WaveletGrid
from fastpost.models.deconvolution.readout import KernelError, Readout
from fastpost.models.deconvolution.tails import TailLimits

Y = np.sin(np.arange(12.0))
BLUR = BlurMap((16,), np.array([0.5, 0.3, 0.2]), (0,), Y.shape)
SCALES = -np.arange(3.0)

EXAMPLES = [
    LinearModel(
        LinearLikelihood(BLUR, Y, np.full(12, 5.0)),
        BandPrior(WaveletGrid((16,), 2), SCALES, 0.7),
        tuple(Component("db2", fp.Student(shift), (shift,), SCALES) for shift in (1, 2, 3)),
        np.zeros(16),
        Readout(Y.shape, 1.0, 2.0, kernel_error=KernelError(BLUR, 0.01 * np.eye(3))),
        TailLimits(Y, 2, local=True),
        least_noise=0.01,
    )
]
