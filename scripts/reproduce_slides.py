"""Redraw the figures of Agapiou and Castillo's "A new way for achieving adaptation" (2023).

    python scripts/reproduce_slides.py FOLDER [--nmr SPECTRUM]

The NMR figure needs a spectrum of your own, such as WaveLab's RaphNMR.asc.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from slides_density import density_studies

import fastpost as fp

PRECISIONS = {"$10^5$": 1e5, "$10^7$": 1e7, "$10^9$": 1e9}
PRIORS = {
    "Gaussian, S ~ Exp(1)": fp.HierarchicalGaussian(),
    "t3, k^-5.5": fp.SeriesPrior(fp.Student(3), fp.Polynomial(5)),
    "t3, exp(-(log k)^1.5)": fp.SeriesPrior(fp.Student(3), fp.LogPower(1.5)),
    "t3, exp(-(log k)^2)": fp.SeriesPrior(fp.Student(3), fp.LogPower(2)),
}
KEPT, POINTS = 200, 1024
RANKS = np.arange(1.0, 20_001)
TRUTH = RANKS**-1.5 * np.sin(RANKS)
SINGULAR_VALUES = 1 / (np.pi * (RANKS[:KEPT] - 0.5))


def shrinkage_curves(folder: Path) -> None:
    """The posterior mean against the observation, under two tiny scales."""
    x = np.linspace(-0.12, 0.12, 2001)
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
    for own, rank, style in zip(axes, (20, 2e9), ("C0-", "C3--"), strict=False):
        prior = fp.SeriesPrior(fp.Student(3), rank**-5.5)
        mean = fp.exact(fp.SequenceModel(x, 1e5, prior)).mean
        for panel in own, axes[2]:
            panel.plot(x, mean, style, label=rf"$\sigma$ = {rank:g}$^{{-5.5}}$")
    for panel in axes:
        panel.plot(x, x, ":", color="0.6")
        panel.set_xlabel("X")
        panel.legend()
    axes[0].set_ylabel("posterior mean")
    figure.savefig(folder / "slides_shrinkage.png", dpi=110)


def volterra_model(prior, n: float, rho: float, seed: int) -> fp.SequenceModel:
    noise = np.random.default_rng(seed).normal(size=KEPT) / np.sqrt(n)
    return fp.SequenceModel(SINGULAR_VALUES * TRUTH[:KEPT] + noise, n, prior, SINGULAR_VALUES, rho)


def volterra_figure(path: Path, columns: dict[str, tuple]) -> None:
    """A row for each n, and a column for each prior and rho."""
    basis, shape = fp.bases.Cosine(), (len(PRECISIONS), len(columns))
    figure, axes = plt.subplots(
        *shape, figsize=(12, 8), sharex=True, sharey=True, layout="constrained"
    )
    t = basis.grid(POINTS)
    for row, (label, n) in zip(axes, PRECISIONS.items(), strict=True):
        for panel, (title, (prior, rho)) in zip(row, columns.items(), strict=True):
            curves = basis.synthesise(fp.sample(volterra_model(prior, n, rho, 0))["f"], POINTS)
            panel.fill_between(
                t, *np.quantile(curves, [0.025, 0.975], (0, 1)), alpha=0.3, label="95% band"
            )
            panel.plot(t, basis.synthesise(TRUTH[:POINTS]), "k", linewidth=0.8, label="truth")
            panel.plot(t, curves.mean(axis=(0, 1)), "C3", linewidth=1, label="mean")
            panel.set_title(f"{title}, n = {label}", fontsize=10)
    axes[0, 0].legend()
    figure.savefig(path, dpi=100)


def volterra_table(replications: int = 200) -> None:
    """The mean L2 error of the sampled posterior mean, with the tail past 200 included."""
    print(f"| Prior | n = 1e5 | 1e7 | 1e9 |\n{'|---' * 4}|")
    for title, prior in PRIORS.items():
        cells = []
        for n in PRECISIONS.values():
            models = (volterra_model(prior, n, 1, seed) for seed in range(replications))
            means = [fp.sample(model, 2000, chains=1, warn=False).mean("f") for model in models]
            errors = np.sqrt(((means - TRUTH[:KEPT]) ** 2).sum(axis=1) + (TRUTH[KEPT:] ** 2).sum())
            cells.append(f"{errors.mean():.4f} ± {errors.std() / np.sqrt(replications):.4f}")
        print(f"| {title} | {' | '.join(cells)} |")


def nmr_figure(folder: Path, spectrum: Path) -> None:
    """The slides' prior in one Symmlet 6 basis, beside the default."""
    y = fp.read(spectrum).y
    slides = fp.SeriesPrior(fp.Student(3), fp.LevelPower(1.5))
    fits = {
        "the slides' prior": fp.denoise(y, prior=slides, wavelet="sym6"),
        "default": fp.denoise(y),
    }
    figure, axes = plt.subplots(2, figsize=(11, 7), sharex=True, layout="constrained")
    for panel, (title, fit) in zip(axes, fits.items(), strict=True):
        fit.plot(panel)
        panel.set_title(title)
    figure.savefig(folder / "slides_nmr.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nmr", type=Path, metavar="SPECTRUM")
    folder, spectrum = vars(parser.parse_args()).values()
    folder.mkdir(parents=True, exist_ok=True)
    if spectrum:
        nmr_figure(folder, spectrum)
    shrinkage_curves(folder)
    full = {title: (prior, 1) for title, prior in list(PRIORS.items())[:3]}
    volterra_figure(folder / "slides_volterra.png", full)
    tempered = {f"rho = {rho}": (PRIORS["t3, exp(-(log k)^1.5)"], rho) for rho in (0.2, 0.6, 1)}
    volterra_figure(folder / "slides_volterra_rho.png", tempered)
    volterra_table()
    density_studies(folder)


if __name__ == "__main__":
    main()
