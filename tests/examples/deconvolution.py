import numpy as np

import fastpost as fp
from fastpost.linear.likelihood import LinearLikelihood
from fastpost.linear.maps import BlurMap
from fastpost.linear.outline import Outline
from fastpost.linear.prior import BandPrior
from fastpost.linear.pyramid import Pyramid
from fastpost.linear.report import KernelDoubt, Report
from fastpost.models.linear import LinearModel, Member

Y = np.sin(np.arange(12.0))
BLUR = BlurMap((16,), np.array([0.5, 0.3, 0.2]), (0,), Y.shape)
SCALES = -np.arange(3.0)

EXAMPLES = [
    LinearModel(
        LinearLikelihood(BLUR, Y, np.full(12, 5.0)),
        BandPrior(Pyramid((16,), 2), SCALES, 0.7),
        tuple(Member("db2", fp.Student(shift), (shift,), SCALES) for shift in (1, 2, 3)),
        np.zeros(16),
        Report(Y.shape, 1.0, 2.0, doubt=KernelDoubt(BLUR, 0.01 * np.eye(3))),
        Outline(Y, 2, local=True),
        least_noise=0.01,
    )
]
