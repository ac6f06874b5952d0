import dataclasses
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastpost as fp
from fastpost.families import Family
from fastpost.sampling import blocks, chains
from fastpost.store import disk, layout
from tests.examples.sequence import EXAMPLES

MODEL = EXAMPLES[0]


@pytest.fixture(params=["memory", "disk"])
def out(request, tmp_path):
    return tmp_path / "run.h5" if request.param == "disk" else None


@pytest.fixture(scope="module")
def whole():
    return fp.sample(MODEL, 300)


def test_thinning_and_float32(whole, out):
    thinned = fp.sample(MODEL, 100, thin=3, dtype=np.float32, out=out)
    assert thinned["f"].dtype == np.float32
    np.testing.assert_array_equal(thinned["f"], whole["f"][:, 2::3].astype(np.float32))


@pytest.mark.parametrize("keep", [[0, 5, 200, -1], {"f": slice(100, 290)}, np.arange(300) % 2 == 0])
def test_chosen_coefficients_with_moments_of_all(whole, out, keep):
    kept = fp.sample(MODEL, 300, keep=keep, out=out)
    np.testing.assert_array_equal(
        kept["f"], whole["f"][..., keep["f"] if isinstance(keep, dict) else keep]
    )
    np.testing.assert_allclose(kept.sd("f"), whole["f"].std(axis=(0, 1)))


@pytest.mark.parametrize("keep", [None, slice(5, 290), slice(0, None, 2)])
def test_pieces_that_straddle_chunks_land_in_their_places(whole, tmp_path, monkeypatch, keep):
    monkeypatch.setattr(layout, "CHUNK_BYTES", 7 * 128 * 8)
    monkeypatch.setattr(blocks, "PIECE_VALUES", 11 * 128)
    monkeypatch.setattr(disk, "CACHED_BYTES", 10**5)
    stored = fp.sample(MODEL, 300, keep=keep, out=tmp_path / "run.h5")["f"]
    np.testing.assert_array_equal(stored, whole["f"][..., keep or slice(None)])


def test_no_draws_at_all(whole, out):
    summed = fp.sample(MODEL, 300, keep=[], out=out)
    assert list(summed) == []
    np.testing.assert_allclose(summed.mean("f"), whole["f"].mean(axis=(0, 1)), atol=1e-15)
    np.testing.assert_allclose(summed.acceptance, whole["acceptance_rate"].mean(axis=1))
    assert summed.summary().converged
    with pytest.raises(KeyError, match="stores no draws"):
        summed.quantile("f", 0.5)


def test_running_moments_resume_in_ten_pieces(tmp_path):
    fp.sample(MODEL, 100, keep=[3], out=tmp_path / "run.h5")
    for draws in range(200, 1001, 100):
        pieces = fp.resume(tmp_path / "run.h5", draws)
    at_once = fp.sample(MODEL, 1000, keep=[3])
    np.testing.assert_array_equal(pieces["f"], at_once["f"])
    np.testing.assert_array_equal(pieces.sd("f"), at_once.sd("f"))


def test_summaries_in_slabs(whole, out, monkeypatch):
    monkeypatch.setattr(chains, "SLAB_VALUES", 50_000)
    slabbed, draws = fp.sample(MODEL, 300, out=out), whole["f"]
    np.testing.assert_allclose(slabbed.mean("f"), draws.mean(axis=(0, 1)), atol=1e-15)
    np.testing.assert_allclose(slabbed.sd("f"), draws.std(axis=(0, 1)))
    levels = [0, 0.123, 1]
    np.testing.assert_allclose(slabbed.quantile("f", levels), np.quantile(draws, levels, (0, 1)))
    assert slabbed.quantile("f", 0.5).shape == (300,)


def test_memory_does_not_grow_with_a_streamed_run(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "PIECE_VALUES", 2**15)
    monkeypatch.setattr(chains, "SLAB_VALUES", 2**16)
    fp.sample(MODEL, 30, out=tmp_path / "warm.h5").quantile("f", 0.5)
    tracemalloc.start()
    long = fp.sample(MODEL, 5000, out=tmp_path / "run.h5", threads=2)
    long.mean("f"), long.quantile("f", 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < long.plan.stored_bytes() / 5


def test_lazy_draws_index_like_numpy(whole, tmp_path):
    lazy, rng = fp.sample(MODEL, 300, out=tmp_path / "run.h5")["f"], np.random.default_rng(0)
    entries = [0, -1, slice(None), slice(1, None, 2), slice(None, None, -3), slice(2, 2), [3, 0, 3]]
    indices = [tuple(entries[i] for i in rng.integers(7, size=rng.integers(4))) for _ in range(60)]
    for index in [*indices, (..., 7), (None, 1, ..., [2]), whole["f"] > 0.5, (0, [], 1)]:
        np.testing.assert_array_equal(lazy[index], whole["f"][index], strict=True)
    with pytest.raises(IndexError):
        lazy[0, 300]


def test_target_ess(out):
    reached = fp.sample(EXAMPLES[2], 50, target_ess=1500, out=out)
    assert 1500 <= reached.summary().least_ess < 4000
    np.testing.assert_array_equal(reached["f"], fp.sample(EXAMPLES[2], reached.draws)["f"])


@pytest.mark.filterwarnings("ignore:the chains have not")
def test_a_target_out_of_reach_is_given_up():
    stuck = fp.SequenceModel([11.2], 1, fp.SeriesPrior(fp.Student(3), 1e-8), sampler="walk")
    with pytest.warns(fp.ConvergenceWarning, match="gave up"):
        fp.sample(stuck, 100, chains=16, target_ess=200)


def test_an_executor_gives_the_same_draws(whole):
    with ThreadPoolExecutor(2) as executor:
        spread = fp.sample(MODEL, 300, executor=executor, keep=slice(250))
    np.testing.assert_array_equal(spread["f"], whole["f"][..., :250])
    np.testing.assert_allclose(spread.sd("f"), whole.sd("f"))


def test_a_fresh_seed_is_recorded():
    fresh = fp.sample(MODEL, 5, seed=None)
    np.testing.assert_array_equal(fresh["f"], fp.sample(MODEL, 5, seed=fresh.plan.seed)["f"])


def test_progress_goes_to_standard_error(capsys):
    fp.sample(MODEL, 50)
    assert capsys.readouterr() == ("", "")
    fp.sample(MODEL, 50, progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)


@pytest.mark.parametrize(
    "option",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"chains": 10**6},
        {"thin": 0},
        {"warmup": -1},
        {"seed": -1},
        {"threads": 0},
        {"dtype": "int8"},
        {"keep": ["g"]},
        {"keep": [300]},
        {"keep": [2, 1]},
        {"keep": True},
        {"target_ess": -1},
        {"executor": 4},
    ],
    ids=str,
)
def test_bad_options_are_named_before_any_file_is_touched(option, tmp_path):
    with pytest.raises(fp.InputError, match=next(iter(option))):
        fp.sample(MODEL, out=tmp_path / "run.h5", **option)
    assert not list(tmp_path.iterdir())


def test_a_run_that_cannot_fit_is_refused_with_its_size(out):
    with pytest.raises(fp.InputError, match=r"needs [\d,.]+ GB.*(out=|another disk).*thin="):
        fp.sample(MODEL, 10**12, out=out)
    assert not (out and list(out.parent.iterdir()))


def test_a_model_with_the_users_own_code_resumes_when_given_again(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Own(Family):
        kernel = fp.Student(4).kernel

    model, path = fp.SequenceModel([1.0], 1, fp.SeriesPrior(Own(), 1)), tmp_path / "run.h5"
    fp.sample(model, 10, out=path)
    with pytest.raises(fp.InputError, match=r"your own Own.*model=model"):
        fp.resume(path, 15)
    with pytest.raises(fp.InputError, match="not the one"):
        fp.resume(path, 15, model=dataclasses.replace(model, x=[2.0]))
    np.testing.assert_array_equal(fp.resume(path, 15, model=model)["f"], fp.sample(model, 15)["f"])


def test_float32_keeps_exact_moments_and_says_when_it_is_too_coarse(out):
    model = fp.SequenceModel([0.0, 1.0], 1e18, fp.SeriesPrior(fp.Student(3), 1))
    with pytest.warns(fp.ConvergenceWarning, match=r"too coarse for the draws of f\[1\]"):
        rounded = fp.sample(model, dtype="f4", out=out)
    np.testing.assert_allclose(rounded.sd("f"), 1e-9, rtol=0.05)
    assert not rounded.summary().converged


def test_stored_draws_act_as_an_array_and_runs_pickle(whole, out):
    again = pickle.loads(pickle.dumps(fp.sample(MODEL, 300, out=out)))
    assert (again["f"] == whole["f"]).all()
    np.testing.assert_array_equal(again["f"].max(axis=1) * 2, (2 * whole["f"]).max(axis=1))
    assert again.model.n == MODEL.n
