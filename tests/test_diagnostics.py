import json
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import fastpost as fp
from fastpost.sampling.diagnostics import COLUMNS, describe, screened, verdict


def autoregression(correlation, shape, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=shape))


SERIES = {
    "independent": autoregression(0, (5, 4, 400)),
    "sticky": autoregression(0.95, (5, 4, 301)),
    "antithetic": autoregression(-0.6, (5, 2, 100)),
    "tied": autoregression(0.5, (5, 3, 200)).round(),
    "heavy": np.sinh(3 * autoregression(0.3, (5, 4, 200))),
    "apart": autoregression(0.2, (5, 4, 60)) + np.arange(4)[:, None],
    "unlike spreads": autoregression(0, (5, 2, 500)) * [[1], [3]],
}


@pytest.mark.parametrize("kind", SERIES)
def test_statistics_equal_arvizs(kind):
    series = SERIES[kind]
    ours = dict(zip(COLUMNS, describe(series).T, strict=True))
    np.testing.assert_allclose(ours["rhat"], array_stats.rhat(series), rtol=1e-9)
    np.testing.assert_allclose(ours["ess_bulk"], array_stats.ess(series, method="bulk"), rtol=1e-9)
    tail = array_stats.ess(series, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(ours["ess_tail"], tail, rtol=1e-9)
    np.testing.assert_allclose(ours["mcse"], array_stats.mcse(series, method="mean"), rtol=1e-9)


def test_very_slow_chains_agree_with_arviz_too():
    series = autoregression(0.9995, (3, 2, 60_000))
    ours = describe(series)[:, COLUMNS.index("ess_bulk")]
    np.testing.assert_allclose(ours, array_stats.ess(series, method="bulk"), rtol=0.05)


def test_one_stuck_coefficient_among_many_is_reported():
    x, scales = np.zeros(500), np.ones(500)
    x[321], scales[321] = 11.2, 1e-8
    model = fp.SequenceModel(x, 1, fp.SeriesPrior(fp.Student(3), scales), sampler="walk")
    for keep in None, []:
        with pytest.warns(fp.ConvergenceWarning, match=r"f\[321\] has R-hat"):
            run = fp.sample(model, 500, chains=8, thin=3, keep=keep)
        assert not run.summary().converged
        assert "NOT CONVERGED: f[321]" in str(run.summary())


def test_many_coefficients_raise_no_false_alarm():
    x = np.random.default_rng(0).normal(size=30_000) * 3
    with warnings.catch_warnings(action="error"):
        run = fp.sample(fp.SequenceModel(x, 1, fp.SeriesPrior(fp.Cauchy(), 0.01)), 50)
    assert run.summary().largest_rhat > 1.05
    assert run.summary().converged


def test_summary_of_constants_and_of_short_runs_is_valid_json():
    model = fp.SequenceModel([1, 1], 1, fp.SeriesPrior(fp.Cauchy(), [0, 1]))
    summaries = [fp.sample(model, draws).summary().to_dict() for draws in (200, 1)]
    long, short = json.loads(json.dumps(summaries, allow_nan=False))
    assert (long["converged"], long["rows"]["f[0]"]["rhat"]) == (True, None)
    assert "fewer than" in short["problem"]


def test_trace_plot_shows_each_chain():
    model = fp.SequenceModel(np.ones(9), 1, fp.SeriesPrior(fp.Cauchy(), 1))
    run = fp.sample(model, 100, keep=[2, 7])
    figure = run.plot_trace()
    assert [axes.get_ylabel() for axes in figure.axes[::2]] == ["f[2]", "f[7]"]
    np.testing.assert_array_equal(figure.axes[2].lines[3].get_ydata(), run["f"][3, :, 1])
    plt.close(figure)


def test_chains_that_differ_only_in_spread_are_reported():
    run = fp.sample(fp.SequenceModel(np.zeros(50), 1, fp.SeriesPrior(fp.Cauchy(), 1)))
    assert verdict(run, lambda name: screened(run, name)) is None
    run["f"][0, :, 17] *= 1e-3
    assert "f[17] has R-hat" in verdict(run, lambda name: screened(run, name))


def test_one_chains_moments_give_no_verdict():
    run = fp.sample(fp.SequenceModel([1], 1, fp.SeriesPrior(fp.Cauchy(), 1)), chains=1, keep=[])
    assert "nothing to judge" in run.summary().problem
