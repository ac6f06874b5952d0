"""Filling the compile cache, by a small call of every task and model."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fastpost as fp

from ..models.base import Posterior
from .messages import say

POINTS, DRAWS = 64, 20


def compile_kernels(all_families: bool) -> None:
    # The other families share these three's kernels.
    families = [fp.Student(3), fp.Horseshoe(), fp.Laplace()] if all_families else [fp.Student(3)]
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", fp.ConvergenceWarning)
        for name, task in _tasks().items():
            say(f"Compiling {name}")
            task(out=Path(folder, f"{name}.h5")).band(simultaneous=True)
        for family in families:
            say(f"Compiling the models under {family}")
            prior = fp.SeriesPrior(family, 1.0)
            fp.exact(fp.SequenceModel([1.0], 1, prior)).quantile(0.5)
            for model in _models(prior):
                fp.sample(model, DRAWS, warmup=DRAWS).summary()


def _tasks() -> dict[str, Callable[..., "fp.Fit"]]:
    rng, curve = np.random.default_rng(0), 2 + np.sin(np.arange(POINTS) / 9)
    y = rng.normal(curve, 0.1)
    gappy, image = np.where(y > 3, np.nan, y), rng.normal(np.outer(curve, curve), 0.1)
    return {
        "denoise": partial(fp.denoise, gappy, draws=DRAWS),
        "denoise for images": partial(fp.denoise, image, draws=DRAWS),
        "denoise for counts": partial(fp.denoise, rng.poisson(curve), noise="poisson", draws=DRAWS),
        "deconvolve": partial(fp.deconvolve, y, [1, 2, 1], draws=DRAWS),
        "invert": partial(fp.invert, y.cumsum(), np.tri(POINTS), nonnegative=True, draws=DRAWS),
        "density": partial(fp.density, rng.normal(size=10**5)),
    }


def _models(prior: "fp.SeriesPrior") -> list[Posterior]:
    y, operators, likelihoods = np.arange(4.0), fp.operators, fp.likelihoods
    return [
        fp.SequenceModel(y, 1, prior),
        fp.SequenceModel(y, 1, fp.HierarchicalGaussian()),
        fp.InverseModel(y, operators.Blur(), 1, prior.family, 0.1, 0.01),
        fp.InverseModel(y, operators.SingularValues(), 1, prior, y, 0.1),
        fp.InverseModel(y, operators.Matrix(), 1, prior, np.eye(4), 0.1),
        fp.InverseModel(y, operators.Parametric(lambda theta: theta * np.eye(4)), 1, prior, 1, 0.1),
        fp.DensityModel(y, prior=prior),
        fp.RegressionModel(y, likelihoods.Binomial(3), prior),
        fp.RegressionModel(y, likelihoods.Student(3), prior),
    ]
