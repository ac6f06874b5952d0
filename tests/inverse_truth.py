"""Independent truths for inverse problems: quadrature, and simulation-based calibration."""

import numpy as np
from scipy import special, stats

import fastpost as fp


def log_density(family, z):
    """log h(z), up to a constant, without the compiled code."""
    if isinstance(family, fp.Horseshoe):
        t = np.maximum(z * z / 2, 1e-300)
        near = np.minimum(t, 500)
        return np.log(np.where(t < 500, np.exp(near) * special.exp1(near), 1 / (t + 1)))
    if np.isfinite(df := family.tail_index):
        return -(df + 1) / 2 * np.log1p(z * z / df)
    p = family.kernel.p
    return -(abs(z) ** p) / p


def draw(prior, shape, rng):
    """A sample from a series prior whose scales are numbers."""
    family = prior.family
    if isinstance(family, fp.Horseshoe):
        z = rng.standard_normal(shape) * rng.standard_cauchy(shape)
    elif np.isfinite(family.tail_index):
        z = rng.standard_t(family.tail_index, shape)
    else:
        p = family.kernel.p
        z = rng.choice([-1, 1], shape) * (p * rng.gamma(1 / p, size=shape)) ** (1 / p)
    return z * prior.scales


def coefficient_cells(y, gains, noise, family, scale, nodes):
    """For each gain, the edges of cells on the axis of f and their log masses."""
    t = np.linspace(-1, 1, nodes)
    x, sd = (y / gains)[:, None], (noise / abs(gains))[:, None]
    reach = abs(x) + 9 * sd
    if family.tail_index == np.inf:
        reach = np.minimum(reach, scale * 60 ** (1 / family.kernel.p) + abs(x) * (abs(x) > 5 * sd))
    spike = np.minimum(scale, sd) / 20
    edges = np.sort(np.hstack([spike * np.sinh(t * np.arcsinh(reach / spike)), x + 9 * sd * t]))
    f = (edges[:, 1:] + edges[:, :-1]) / 2
    log_mass = log_density(family, f / scale) - ((y - gains[:, None] * f) / noise) ** 2 / 2
    return edges, log_mass + np.log(np.diff(edges) + 1e-300)


class Quadrature:
    """The posterior of y_k = values(theta)_k f_k + noise, for one theta on a grid."""

    def __init__(self, y, values, noise, prior, thetas, log_weights, nodes=200):
        gains = values(thetas[:, None]) * np.ones(len(y))
        scales = prior.scales_for(len(y))
        cells = [
            coefficient_cells(y[k], gains[:, k], noise, prior.family, scales[k], nodes)
            for k in range(len(y))
        ]
        evidence = sum(special.logsumexp(log_mass, axis=1) for _, log_mass in cells)
        self.thetas = thetas
        self.weights = special.softmax(evidence + log_weights + np.log(np.gradient(thetas)))
        self.cells = [(edges, special.softmax(log_mass, axis=1)) for edges, log_mass in cells]

    def theta_below(self, value):
        return np.interp(value, self.thetas, np.cumsum(self.weights) - self.weights / 2)

    def f_below(self, k, value):
        edges, mass = self.cells[k]
        share = np.clip(value - edges[:, :-1], 0, np.diff(edges)) / (np.diff(edges) + 1e-300)
        return self.weights @ (mass * share).sum(axis=1)

    def worst_error(self, theta, f):
        """The largest error of the draws' quantiles, in standard errors from batch means."""
        laws = [(theta, self.theta_below)]
        laws += [(f[..., k], lambda q, k=k: self.f_below(k, q)) for k in range(f.shape[-1])]
        worst = 0.0
        for draws, below in laws:
            for quantile in np.quantile(draws, [0.05, 0.25, 0.5, 0.75, 0.95]):
                shares = (draws <= quantile).reshape(40, -1).mean(axis=1)
                # The cap stops a chain that mixes badly from excusing itself.
                error = min(shares.std(ddof=1) / np.sqrt(40), 0.015)
                worst = max(worst, abs(shares.mean() - below(quantile)) / np.hypot(error, 1e-3))
        return worst


def calibration(simulate, sample, replications):
    """The least p-value of tests that the truth ranks uniformly among posterior draws.

    `simulate(rng)` gives a model, and the f and theta behind its data. `sample(model, seed)`
    gives draws of both. The ranks are of each entry, and of how well they fit y and T.
    """
    ranks = []
    for seed in range(replications):
        rng = np.random.default_rng(seed)
        model, true_f, true_theta = simulate(rng)
        f, theta = sample(model, seed)
        f, theta = np.vstack([[true_f], f]), np.concatenate([[true_theta], theta])
        fitted = np.array([model.operator.apply(*each) for each in zip(theta, f, strict=True)])
        errors = (theta - model.theta_observed).reshape(len(f), -1)
        moving = errors[:, np.ptp(errors, axis=0) > 0]
        misfits = [((fitted - model.y) ** 2).sum(axis=1), (errors**2).sum(axis=1)]
        values = np.column_stack([f, abs(f), moving, *misfits])
        below, tied = (values[1:] < values[0]).sum(axis=0), (values == values[0]).sum(axis=0)
        ranks.append((below + tied * rng.random(tied.size)) / len(values))
    ranks = np.array(ranks)
    # Too narrow a posterior shows best in the ranks' distance from the middle.
    return stats.kstest(np.hstack([ranks, abs(2 * ranks - 1)]), "uniform").pvalue.min()
