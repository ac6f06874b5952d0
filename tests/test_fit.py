"""A fit's summaries and pictures."""

import dataclasses
import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastpost as fp
from fastpost.fit import curves
from fastpost.fit.curves import Curves
from tests.signals import white


class Independent(Curves):
    def moments(self, run):
        return np.zeros(50), np.ones(50)

    def draws(self, run, count, rng):
        return rng.standard_normal((count, 50))

    def pointwise(self, run, level):
        return np.full(50, -2.0), np.full(50, 2.0)


NORMAL = fp.Fit(x=np.arange(50.0), sigma=1.5, curves=Independent())


def drawn(fit, **options):
    figure = Figure(layout="constrained")
    ax = fit.plot(figure.subplots(), **options)
    figure.savefig(io.BytesIO(), dpi=40)
    return ax


def test_a_simultaneous_band_of_independent_normals_is_sidaks():
    assert NORMAL.band(0.95, simultaneous=True)[1] == pytest.approx(3.283, abs=0.1)


def test_an_interval_has_the_functionals_quantiles_however_the_draws_are_cut(monkeypatch):
    whole = NORMAL.interval(lambda f: f[:4].sum(), 0.9)
    assert whole == pytest.approx((-3.29, 3.29), abs=0.35)
    monkeypatch.setattr(curves, "BATCH_VALUES", 50 * 7)
    assert NORMAL.interval(lambda f: f[:4].sum(), 0.9) == whole


def test_draws_repeat_unless_the_seed_changes():
    assert np.array_equal(NORMAL.draws(2), NORMAL.draws(2))
    assert not np.array_equal(NORMAL.draws(2), NORMAL.draws(2, seed=1))


@pytest.mark.parametrize(
    ("method", "argument", "name"),
    [("band", 95, "level"), ("draws", 0, "count"), ("interval", 0.95, "functional")],
)
def test_bad_arguments_are_named(method, argument, name):
    with pytest.raises(fp.InputError, match=name):
        getattr(NORMAL, method)(argument)


def test_the_repr_is_short_and_shows_the_notes():
    fit = dataclasses.replace(NORMAL, notes=("Noted.",))
    assert repr(fit) == "Fit(50 points, median sd 1, noise 1.5)\n  Noted."


def test_a_curve_is_drawn_over_its_data_with_labels_as_text():
    labels = ("$x_$", r"$\nosuch$")
    ax = drawn(dataclasses.replace(NORMAL, x=NORMAL.x[::-1], y=white(50), labels=labels), draws=3)
    (residuals,) = ax.child_axes or ax.figure.axes[1:]
    assert (residuals.get_xlabel(), ax.get_ylabel()) == labels
    assert [text.get_text() for text in ax.get_legend().texts] == [
        "data",
        "95% band",
        "draws",
        "mean",
    ]
    assert len(ax.lines) == 5
    assert ax.xaxis_inverted()


def test_a_density_is_drawn_within_its_histogram():
    ax = drawn(dataclasses.replace(NORMAL, histogram=(np.ones(2), np.array([10.0, 20, 30]))))
    assert ax.get_xlim() == (10, 30)
    assert ax.get_ylim()[0] == 0


def test_an_image_shows_its_mean_beside_its_sd():
    fit = fp.denoise(white((10, 12)))
    mean, sd = (ax.images[0].get_array() for ax in drawn(fit).figure.axes)
    assert np.array_equal(mean, fit.mean)
    assert np.array_equal(sd, fit.sd)


def test_a_small_batch_is_drawn_as_curves():
    fit = fp.denoise(white((20, 2)), axis=0)
    assert np.array_equal(drawn(fit).lines[-1].get_ydata(), fit.mean[:, 1])
