"""What release 0.1.0 stored and documented still works.

The archive holds a finished and a stopped file of each model and task, written by that release;
the summaries that it gave for them; and the Python examples of each page of its manual.
"""

import json
import runpy
import shutil
import tarfile
from pathlib import Path

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import fastpost as fp

ARCHIVE = Path(__file__).parent / "data" / "release_0.1.0.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    NAMES = archive.getnames()
RUNS = [name.removesuffix(".h5") for name in NAMES if name.endswith(".h5")]
PUBLIC = [name for name in RUNS if name.startswith(("sequence", "inverse", "density_model"))]
Y = np.array([0.3, 0.02, -0.01])
OWN_FUNCTION = fp.InverseModel(
    Y, fp.operators.Parametric(np.exp), 1e-2, fp.SeriesPrior(fp.Gaussian(), 1.0), [0, -1, -2], 0.01
)

pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


def copied(release, name, folder):
    (source,) = release.glob(f"{name}.h5*")
    return shutil.copy(source, folder)


@pytest.mark.parametrize("name", [*RUNS, *(f"{name}_stopped" for name in RUNS)])
def test_a_file_opens_whole(release, name):
    reported = json.loads((release / "reported.json").read_text())[name]
    run = fp.load(release / f"{name}.h5")
    assert (run.draws, run.complete) == (reported["draws"], reported["complete"])
    np.testing.assert_allclose(run.mean(), reported["mean"], rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(run.sd(), reported["sd"], rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(run.quantile("f", 0.5), reported["median"], rtol=1e-12)
    assert run.summary().draws == run.draws
    if "x" in reported:
        assert run.model.x.tolist() == reported["x"]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_models_run_resumes(release, name, tmp_path):
    model = OWN_FUNCTION if name == "inverse_parametric" else None
    for old in name, f"{name}_stopped":
        path = copied(release, old, tmp_path)
        before = fp.load(path)["f"][:]
        run = fp.resume(path, 30, model=model)
        np.testing.assert_array_equal(run["f"][:, : before.shape[1]], before)
        assert (run.draws, run.summary().draws) == (30, 30)
        with h5py.File(run.path) as file:
            assert file["fastpost"].attrs["format_version"] == 2


def test_a_resumed_run_goes_on_in_the_same_posterior(release, tmp_path):
    run = fp.resume(copied(release, "sequence_jump_stopped", tmp_path), 2000)
    deciles = fp.exact(run.model).quantile(np.arange(1, 10) / 10)[:, [0, 1, 129]]

    def p_value(draws):
        ranks = (draws[:, ::4, None] > deciles).sum(axis=2)
        return stats.chisquare(np.bincount(ranks.ravel(), minlength=10)).pvalue

    assert p_value(run["f"][:]) > 1e-3 > p_value(run["f"][:] * 1.2)


@pytest.mark.parametrize("name", sorted({*RUNS} - {*PUBLIC}))
def test_a_tasks_run_says_why_it_cannot_be_extended(release, name, tmp_path):
    for old in name, f"{name}_stopped":
        path = Path(copied(release, old, tmp_path))
        before = path.read_bytes()
        with pytest.raises(fp.InputError, match=r"cannot be extended.*no longer has.*task again"):
            fp.resume(path, 50)
        with pytest.raises(fp.InputError, match="format 1"):
            fp.load(path).fit()
        assert path.read_bytes() == before
    assert fp.resume(tmp_path / f"{name}.h5").complete


@pytest.mark.parametrize("page", [name for name in NAMES if name.endswith(".py")])
def test_the_manuals_examples_run_unchanged(release, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "fp" in runpy.run_path(str(release / page), run_name="__main__")
    plt.close("all")
