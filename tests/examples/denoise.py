import numpy as np

import fastpost as fp
from fastpost.bases import Wavelet
from fastpost.models.denoising.model import BatchModel
from fastpost.tasks.denoise.given_prior import basis_model
from fastpost.tasks.denoise.signal import Denoiser

_y = np.random.default_rng(0).normal(size=12)
_one = Denoiser(np.arange(12.0)[::-1], wavelets=("haar",))(_y, None).model
_prior = fp.SeriesPrior(fp.Student(3), fp.LevelPower(1.5))

EXAMPLES = [
    _one,
    BatchModel((_one, _one), (12, 2), 0),
    basis_model(_y, None, np.ones(12), _prior, Wavelet("db2"), 1.0),
]
