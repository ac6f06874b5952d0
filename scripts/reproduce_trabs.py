"""Redraw the figures and tables of Trabs, "Bayesian inverse problems with unknown operators".

python scripts/reproduce_trabs.py FOLDER
"""

import argparse
import functools
import itertools
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastpost as fp
from fastpost.checks import Floats

REPLICATIONS = 500
# Conditional means hardly vary along a chain, so a short one gives the posterior mean.
SHORT_CHAIN = {"draws": 100, "chains": 1, "warmup": 10, "threads": 1, "warn": False}
UNIT_PRIOR = fp.SeriesPrior(fp.Gaussian(), 1.0)

# The truth f_0(x) = 4 x (1 - x) (8 x - 5) in the sine and in the trigonometric basis.
K = np.arange(1.0, 1001)
SINE_TRUTH = -8 * np.sqrt(2) * (13 + 11 * (-1) ** K) / (np.pi * K) ** 3
PAIRS = np.column_stack([-48 / (np.pi * K) ** 3, 4 / (np.pi * K) ** 2]) / np.sqrt(2)
TRIGONOMETRIC_TRUTH = np.append(-2 / 3, PAIRS)

HEAT, HEAT_SIZE = fp.operators.Heat(time=0.1), 4
HEAT_PRIOR = fp.SeriesPrior(fp.Gaussian(), np.sqrt(2))
HEAT_MEAN = HEAT.apply(1.0, SINE_TRUTH[:HEAT_SIZE])
NOISES = (1e-4, 1e-6, 1e-8)
# Rows are delta, and columns eps.
PRINTED_TABLE = [[0.5728, 0.3173, 0.5656], [0.5515, 0.3353, 0.0545], [0.5548, 0.3269, 0.0512]]

# The Laplace kernel exp(-|x| / h) on [-1/2, 1/2] with h = 0.1, as far as Lepski's rule looks.
CONVOLUTION, FREQUENCIES, EDGE = fp.operators.Convolution(), np.arange(9), np.exp(-5)
KERNEL = (1 - EDGE * (-1) ** FREQUENCIES) / ((1 - EDGE) * (1 + (0.2 * np.pi * FREQUENCIES) ** 2))
BLURRED_MEAN = CONVOLUTION.apply(KERNEL, TRIGONOMETRIC_TRUTH[: 2 * KERNEL.size - 1])
# The paper leaves Delta unstated. This one gives its frequencies of J.
LEPSKI_CONSTANT = 0.012


def heat_model(rng: np.random.Generator, noise: float, theta_noise: float) -> fp.InverseModel:
    y, observed = rng.normal(HEAT_MEAN, noise), rng.normal(1.0, theta_noise)
    return fp.InverseModel(y, HEAT, noise, HEAT_PRIOR, observed, theta_noise, UNIT_PRIOR)


def deconvolution_model(
    rng: np.random.Generator, noise: float, constant: float | None = LEPSKI_CONSTANT
) -> fp.InverseModel:
    """The empirical Bayes posterior, with eps = delta."""
    y, observed = rng.normal(BLURRED_MEAN, noise), rng.normal(KERNEL, noise)
    chosen = fp.lepski(
        y, CONVOLUTION, noise, observed, ill_posedness=2, basis="trigonometric", constant=constant
    )
    return fp.InverseModel(
        y, CONVOLUTION, noise, UNIT_PRIOR, observed, noise, UNIT_PRIOR, size=chosen.size
    )


def squared_error(estimate: Floats, truth: Floats) -> float:
    size = estimate.size
    return float(((estimate - truth[:size]) ** 2).sum() + truth[size:] @ truth[size:])


def heat_errors(noise: float, theta_noise: float, rng: np.random.Generator) -> list[float]:
    run = fp.sample(heat_model(rng, noise, theta_noise), seed=rng.integers(2**32), **SHORT_CHAIN)
    return [squared_error(run.mean("f"), SINE_TRUTH), (run.mean("theta") - 1) ** 2]


def deconvolution_errors(
    noise: float, constant: float | None, rng: np.random.Generator
) -> list[float]:
    model = deconvolution_model(rng, noise, constant)
    mean = fp.sample(model, seed=rng.integers(2**32), **SHORT_CHAIN).mean("f")
    return [squared_error(mean, TRIGONOMETRIC_TRUTH), mean.size // 2]


def root_mean(squares: Floats) -> str:
    """The root mean square, and its standard error."""
    root = np.sqrt(squares.mean())
    return f"{root:.4f} ± {squares.std() / (2 * root * np.sqrt(squares.size)):.4f}"


def heat_table(replications: int = REPLICATIONS, executor: Executor | None = None) -> list[str]:
    """Table 1, in Markdown."""
    lines = ["| delta | eps | Printed | RMISE | RMSE of theta / delta |", "|---|---|---|---|---|"]
    cells = zip(itertools.product(NOISES, NOISES), itertools.chain(*PRINTED_TABLE), strict=True)
    for seed, ((delta, eps), printed) in enumerate(cells):
        experiment = functools.partial(heat_errors, eps, delta)
        f, theta = fp.replicate(experiment, replications, seed=seed, executor=executor).T
        theta_error = np.sqrt(theta.mean()) / delta
        lines.append(
            f"| {delta:.0e} | {eps:.0e} | {printed} | {root_mean(f)} | {theta_error:.2f} |"
        )
    return lines


def lepski_table(replications: int = REPLICATIONS, executor: Executor | None = None) -> list[str]:
    """Section 6.2's errors and frequencies of J, in Markdown."""
    lines = ["| eps = delta | Delta | RMISE | Frequencies of J |", "|---|---|---|---|"]
    for noise, constant in itertools.product((1e-2, 1e-3), (LEPSKI_CONSTANT, None, 1.0)):
        experiment = functools.partial(deconvolution_errors, noise, constant)
        errors, levels = fp.replicate(experiment, replications, executor=executor).T
        shares = ", ".join(f"{j:.0f}: {np.mean(levels == j):.3f}" for j in np.unique(levels))
        lines.append(f"| {noise:.0e} | {constant or 'default'} | {root_mean(errors)} | {shares} |")
    return lines


def draw_panel(ax: Axes, model: fp.InverseModel, basis: fp.bases.Basis) -> None:
    run, x = fp.sample(model), basis.grid(400)
    mean = run.mean("f")
    projection = fp.galerkin(model.y, model.operator, model.theta_observed, mean.size)
    draws = ax.plot(x, basis.synthesise(run["f"][0, ::50], x.size).T, "r:", linewidth=0.6)
    draws[0].set_label("20 draws")
    ax.plot(x, 4 * x * (1 - x) * (8 * x - 5), "k", label="truth")
    ax.plot(x, basis.synthesise(projection, x.size), "b", label="projection estimator")
    ax.plot(x, basis.synthesise(mean, x.size), "r", label="posterior mean")
    title = (
        rf"$\varepsilon = \delta = 10^{{{np.log10(model.noise):.0f}}}$, {mean.size} coefficients"
    )
    ax.set(xlim=(0, 1), xlabel="x", title=title)


def draw_figure(path: Path, models: list[fp.InverseModel], basis: fp.bases.Basis) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    for ax, model in zip(figure.subplots(1, 2), models, strict=True):
        draw_panel(ax, model, basis)
    ax.legend(loc="upper left")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the figures and tables go")
    parser.add_argument("--replications", type=int, default=REPLICATIONS)
    arguments = parser.parse_args()
    folder, rng = arguments.folder, np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)

    heat = [heat_model(rng, noise, noise) for noise in (1e-6, 1e-8)]
    draw_figure(folder / "trabs-figure-1.png", heat, fp.bases.Sine())
    blurred = [deconvolution_model(rng, noise) for noise in (1e-2, 1e-3)]
    draw_figure(folder / "trabs-figure-2.png", blurred, fp.bases.Trigonometric())

    for name, table in {"table-1": heat_table, "lepski": lepski_table}.items():
        text = "\n".join(table(arguments.replications)) + "\n"
        (folder / f"trabs-{name}.md").write_text(text, encoding="utf-8")
        print(text)


if __name__ == "__main__":
    main()
