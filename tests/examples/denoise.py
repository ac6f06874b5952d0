import numpy as np

import fastpost as fp
from fastpost.models.denoising.model import BatchModel
from fastpost.tasks.denoise.given_prior import under_prior
from fastpost.tasks.denoise.grid import Grid
from fastpost.tasks.denoise.signal import Denoiser

_rng = np.random.default_rng(0)
_x = np.delete(np.arange(40.0), [7, 8])[::-1]
_y = 5 * np.sin(_x) + _rng.normal(size=_x.size)
_denoiser = Denoiser(_x, Grid.of(_x))
_one = _denoiser(_y, np.ones(_x.size)).model
_prior = fp.SeriesPrior(fp.Student(3), fp.LevelPower(1.5))

EXAMPLES = [
    _one,
    BatchModel((_one, _one), (_x.size, 2), 0),
    fp.denoise(
        np.outer(_y, [1, 2, 3]) + _rng.normal(size=(_y.size, 3)), channel_axis=1
    ).curves.model,
    under_prior(_denoiser, _y, np.ones(_x.size), _prior)[0].model,
]
