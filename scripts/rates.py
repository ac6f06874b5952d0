"""Fit the rates at which posteriors contract, up to n = 1e9, beside those of the theorems.

python scripts/rates.py FOLDER
"""

import argparse
import functools
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import fastpost as fp
from fastpost.checks import Floats

SAMPLE_SIZES = 10.0 ** np.arange(3, 10)
SHORT_CHAIN = {"chains": 1, "warmup": 30, "threads": 1, "warn": False}
# The truths have this many coefficients. Those beyond a model's count towards its error.
TRUTH_SIZE = 2**20
SLIDES_PRIOR = fp.SeriesPrior(fp.Student(3), fp.LogPower(2))
WAVELET_PRIOR = fp.SeriesPrior(fp.Student(3), fp.LevelPower(2))
UNIT_PRIOR = fp.SeriesPrior(fp.Gaussian(), 1.0)

Risk = Callable[[float, np.random.Generator], float]


@functools.cache
def sobolev_truth(smoothness: float) -> Floats:
    k = np.arange(1.0, TRUTH_SIZE + 1)
    return k ** (-0.5 - smoothness) * np.sin(k)


@functools.cache
def image_truth() -> Floats:
    """Sobolev smoothness 1 on the square."""
    sizes = fp.bases.Trigonometric(2).scales(fp.Polynomial(1), TRUTH_SIZE)
    return sizes * np.sin(np.arange(1, TRUTH_SIZE + 1))


@functools.cache
def holder_truth(smoothness: float) -> Floats:
    sizes = np.exp(fp.Geometric(smoothness).log_scales(TRUTH_SIZE))
    return sizes * np.cos(np.arange(TRUTH_SIZE))


@functools.cache
def besov_truth(smoothness: float) -> Floats:
    """The Hölder truth, and on each level below 18 one coefficient as large as r = 1 allows."""
    truth, levels = holder_truth(smoothness).copy(), np.arange(18)
    truth[2**levels * 4 // 3] += 2.0 ** (-levels * (smoothness - 0.5))
    return truth


def spread_round(truth: Floats, mean: Floats, sd: Floats) -> float:
    """The posterior's root mean square distance from the truth, in L2."""
    inside, tail = truth[: mean.size], truth[mean.size :]
    return float(np.sqrt(((mean - inside) ** 2 + sd**2).sum() + tail @ tail))


def l2_risk(
    truth: Callable[[float], Floats],
    smoothness: float,
    prior: fp.SeriesPrior,
    size: int,
    n: float,
    rng: np.random.Generator,
) -> float:
    x = rng.normal(truth(smoothness)[:size], n**-0.5)
    posterior = fp.exact(fp.SequenceModel(x, n, prior), threads=1)
    return spread_round(truth(smoothness), posterior.mean, posterior.sd)


def sup_risk(smoothness: float, n: float, rng: np.random.Generator) -> float:
    """The posterior's mean distance from the truth in the sup norm, on a grid of 2^15 points."""
    truth = holder_truth(smoothness)[: 2**15]
    model = fp.SequenceModel(rng.normal(truth[: 2**12], n**-0.5), n, WAVELET_PRIOR)
    draws = fp.sample(model, 10, seed=rng.integers(2**32), **SHORT_CHAIN)["f"][0]
    errors = np.pad(draws, [(0, 0), (0, truth.size - draws.shape[1])]) - truth
    return float(abs(fp.bases.Wavelet("sym8").synthesise(errors)).max(axis=1).mean())


def inverse_risk(model: fp.InverseModel, rng: np.random.Generator, truth: Floats) -> float:
    run = fp.sample(model, 100, seed=rng.integers(2**32), **SHORT_CHAIN)
    return spread_round(truth, run.mean("f"), run.sd("f"))


def mild_risk(method: str, n: float, rng: np.random.Generator) -> float:
    """Singular values 1 / k, so t = 1, each seen with the same noise as the data."""
    noise, operator, values = n**-0.5, fp.operators.SingularValues(), 1 / np.arange(1.0, 201)
    y, observed = rng.normal(values * sobolev_truth(1)[:200], noise), rng.normal(values, noise)
    prior, size = UNIT_PRIOR, fp.mild_level(noise, 1, 1, basis="sine").size
    if method == "lepski":
        options = {"ill_posedness": 1, "basis": "sine", "least_smoothness": 0.75}
        size = fp.lepski(y, operator, noise, observed, noise, **options).size
    elif method == "heavy":
        prior, size = SLIDES_PRIOR, y.size
    model = fp.InverseModel(y, operator, noise, prior, observed, noise, size=size)
    return inverse_risk(model, rng, sobolev_truth(1))


def image_risk(n: float, rng: np.random.Generator) -> float:
    """A kernel on the square with singular values 1 / (1 + |j|), so t = 1, and Lepski's level."""
    noise, basis, operator = n**-0.5, fp.bases.Trigonometric(2), fp.operators.Convolution()
    truth, kernel = image_truth(), 1 / (1 + np.hypot(*basis.frequencies(101**2)[::2].T))
    y = rng.normal(operator.apply(kernel, truth[: 101**2]), noise)
    observed = rng.normal(kernel, noise)
    options = {"basis": "trigonometric", "dimension": 2, "least_smoothness": 0.75, "growth": 1.2}
    size = fp.lepski(y, operator, noise, observed, noise, ill_posedness=1, **options).size
    model = fp.InverseModel(y, operator, noise, UNIT_PRIOR, observed, noise, size=size)
    return inverse_risk(model, rng, truth)


def severe_risk(n: float, rng: np.random.Generator) -> float:
    """The heat equation, so t = 2, at a time so early that J passes through many values."""
    noise, heat = n**-0.5, fp.operators.Heat(time=0.005)
    size = fp.severe_level(noise, noise, np.pi**2 * heat.time, 2, basis="sine").size
    y, observed = rng.normal(heat.apply(1.0, sobolev_truth(1)[:size]), noise), rng.normal(1, noise)
    prior = fp.SeriesPrior(fp.Gaussian(), fp.Polynomial(1))
    model = fp.InverseModel(y, heat, noise, prior, observed, noise)
    return inverse_risk(model, rng, sobolev_truth(1))


class Study(NamedTuple):
    """A risk, and the theorem's power of n, or of log n, less any logarithmic factor."""

    problem: str
    prior: str
    risk: Risk
    power: float
    replications: int
    logarithmic: bool = False


def studies() -> list[Study]:
    partial, found = functools.partial, []
    for beta in (1, 2):
        power, sobolev = -beta / (2 * beta + 1), partial(l2_risk, sobolev_truth, beta)
        fixed = fp.SeriesPrior(fp.Student(3), fp.Polynomial(5))
        found += [
            Study(
                f"Sobolev {beta}",
                "t3, exp(-(log k)^2)",
                partial(sobolev, SLIDES_PRIOR, 2**11),
                power,
                8,
            ),
            Study(f"Sobolev {beta}", "t3, k^-5.5", partial(sobolev, fixed, 2**11), power, 8),
            Study(f"Hölder {beta}, sup norm", "t3, 2^(-l^2)", partial(sup_risk, beta), power, 8),
        ]
    besov, tuned = (
        partial(l2_risk, besov_truth, 1),
        fp.SeriesPrior(fp.Gaussian(), fp.Geometric(0.5)),
    )
    mild, severe = "Mildly ill-posed, s = t = 1", "Severely ill-posed, s = 1, t = 2"
    return [
        *found,
        Study("Besov 1, r = 1", "t3, 2^(-l^2)", partial(besov, WAVELET_PRIOR, 2**18), -1 / 3, 2),
        Study("Besov 1, r = 1", "Gaussian, 2^-l", partial(besov, tuned, 2**18), -1 / 4, 2),
        Study(mild, "Gaussian, Theorem 10's J", partial(mild_risk, "fixed"), -1 / 5, 40),
        Study(mild, "Gaussian, Lepski's J", partial(mild_risk, "lepski"), -1 / 5, 40),
        Study(mild, "t3, exp(-(log k)^2)", partial(mild_risk, "heavy"), -1 / 5, 8),
        Study(f"{mild}, d = 2", "Gaussian, Lepski's J", image_risk, -1 / 6, 20),
        Study(severe, "Gaussian, Theorem 12's J", severe_risk, -1 / 2, 40, logarithmic=True),
    ]


def measure(study: Study, executor: Executor | None = None) -> Floats:
    """The median risk over the replications, at each n."""
    experiments = (functools.partial(study.risk, n) for n in SAMPLE_SIZES)
    return np.array(
        [
            np.median(fp.replicate(experiment, study.replications, seed=seed, executor=executor))
            for seed, experiment in enumerate(experiments)
        ]
    )


def axis(study: Study) -> Floats:
    return np.log(SAMPLE_SIZES) if study.logarithmic else SAMPLE_SIZES


def table(results: list[tuple[Study, Floats]]) -> str:
    lines = ["| Problem | Prior | Power of | Theorem | Fitted | From 1e6 on |", "|---" * 6 + "|"]
    for study, risks in results:
        x, y = np.log(axis(study)), np.log(risks)
        whole, late = (np.polyfit(x[first:], y[first:], 1)[0] for first in (0, 3))
        cells = [study.problem, study.prior, "log n" if study.logarithmic else "n"]
        cells += [f"{slope:.3f}" for slope in (study.power, whole, late)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def draw(path: Path, results: list[tuple[Study, Floats]]) -> None:
    problems = list(dict.fromkeys(study.problem for study, _ in results))
    figure = Figure(figsize=(14, 7), layout="constrained")
    axes = {problem: figure.add_subplot(2, 4, at) for at, problem in enumerate(problems, 1)}
    for study, risks in results:
        ax = axes[study.problem]
        (line,) = ax.loglog(SAMPLE_SIZES, risks, "o-", label=study.prior)
        theory = risks[-1] * (axis(study) / axis(study)[-1]) ** study.power
        ax.loglog(SAMPLE_SIZES, theory, ":", color=line.get_color())
        ax.set(title=study.problem, xlabel="n")
        ax.legend(fontsize="small")
    figure.supylabel("Posterior distance from the truth (dotted: the theorem's power)")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the figure and the table go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    results = [(study, measure(study)) for study in studies()]
    draw(folder / "rates.png", results)
    (folder / "rates.md").write_text(table(results), encoding="utf-8")
    print(table(results))


if __name__ == "__main__":
    main()
