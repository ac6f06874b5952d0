"""Redraw the slides' density studies: three priors' posteriors, and rho-posteriors.

python scripts/slides_density.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastpost as fp
from fastpost.checks import Floats

BINS, LEVELS = 1024, 8
SIZES = (10**2, 10**4, 10**6)
RHOS = (1.0, 0.6, 0.2)
PRIORS = {
    "Gaussian, $2^{-5.5 l}$": fp.SeriesPrior(fp.Gaussian(), fp.Geometric(5)),
    "Cauchy, $2^{-5.5 l}$": fp.SeriesPrior(fp.Cauchy(), fp.Geometric(5)),
    "Cauchy, $2^{-l^{1.5}}$": fp.SeriesPrior(fp.Cauchy(), fp.LevelPower(1.5)),
}


def true_density() -> Floats:
    """exp(f_0), normalised, where f_0 has the coefficients 4 cos^3(2^l + k) 2^(-5 l / 2)."""
    index = np.arange(1, BINS)
    coefficients = 4 * np.cos(index) ** 3 * 2 ** (-2.5 * np.floor(np.log2(index)))
    heights = np.exp(fp.bases.Wavelet("sym8").synthesise(np.append(0, coefficients)))
    return np.asarray(heights / heights.mean())


def draw_posterior(ax: Axes, n: int, prior: fp.SeriesPrior, rho: float) -> float:
    """Draw the mean and the 95% band over the truth, and return the mean's L1 error."""
    truth = true_density()
    counts = np.random.default_rng(n).multinomial(n, truth / BINS)
    model = fp.DensityModel(counts, "sym8", prior, rho, levels=LEVELS)
    densities = model.density(fp.sample(model)["f"]).reshape(-1, BINS)
    mean = densities.mean(axis=0)
    band = np.quantile(densities, [0.025, 0.975], axis=0)
    ax.fill_between(model.x, *band, alpha=0.3, lw=0, label="95% band")
    ax.plot(model.x, mean, label="posterior mean")
    ax.plot(model.x, truth, "k--", lw=1, label="truth")
    error = float(abs(mean - truth).mean())
    ax.text(0.03, 0.92, f"$L^1$ error {error:.3f}", transform=ax.transAxes)
    return error


def draw_study(path: Path, columns: dict[str, tuple[fp.SeriesPrior, float]]) -> Floats:
    """A row for each sample size and a column for each prior and rho, and their errors."""
    figure = Figure((12, 8), layout="constrained")
    axes = figure.subplots(len(SIZES), len(columns), sharex=True, sharey=True)
    errors = np.empty(axes.shape)
    for row, n in enumerate(SIZES):
        for column, (title, (prior, rho)) in enumerate(columns.items()):
            errors[row, column] = draw_posterior(axes[row, column], n, prior, rho)
            axes[row, column].set_title(f"{title}, n = {n:,}")
    axes[0, 0].legend(loc="center left", frameon=False)
    figure.savefig(path, dpi=100)
    return errors


def density_studies(folder: Path | str) -> dict[str, Floats]:
    """Write two figures, and return their L1 errors by sample size (rows) and column."""
    *_, adaptive = PRIORS.values()
    studies = {
        "density_posteriors": {title: (prior, 1.0) for title, prior in PRIORS.items()},
        "density_rho_posteriors": {rf"$\rho$ = {rho}": (adaptive, rho) for rho in RHOS},
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    return {
        name: draw_study(Path(folder) / f"{name}.png", columns) for name, columns in studies.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, errors in density_studies(parser.parse_args().folder).items():
        print(name, errors.round(4), sep="\n")
