"""The one pass: every kind of source gives a sketch that agrees with sorting the whole sample."""

import sys

import h5py
import numpy as np
import pytest

import fastpost as fp
from fastpost.tasks.density import sources
from fastpost.tasks.density.ties import untie

SIZE = 400_000
SAMPLES = {
    "normal": lambda rng: rng.normal(1e6, 1e-2, SIZE),
    "float32": lambda rng: rng.standard_normal(SIZE, np.float32),
    "cauchy": lambda rng: rng.standard_cauchy(SIZE),
    "skewed": lambda rng: rng.lognormal(0, 4, SIZE),
    "far clusters": lambda rng: rng.normal(1e9 * rng.integers(3, size=SIZE)),
    "integers": lambda rng: rng.poisson(20, SIZE),
    "many zeros": lambda rng: rng.normal(size=SIZE) * (rng.random(SIZE) < 0.7),
}


def sketch_of(samples, weights=None, threads=1):
    weights = None if weights is None else sources.as_source("weights", weights)
    return sources.reduce(sources.as_source("samples", samples), weights, threads, lambda _: None)


def assert_stands_for(sketch, values):
    """The weight between percentiles is right to well within its sampling error."""
    values = np.sort(values).astype(float)
    assert sketch.total == pytest.approx(values.size, abs=1e-6)
    assert (sketch.knots[0], sketch.knots[-1]) == (values[0], values[-1])
    cuts = values[:: values.size // 100]
    errors = np.diff(sketch.upto(cuts) - np.searchsorted(values, cuts, side="right"))
    assert abs(errors).max() < 0.6 * np.sqrt(values.size / 100)


@pytest.fixture
def normal(monkeypatch):
    """A sample of several spans."""
    monkeypatch.setattr(sources, "SHORTEST_SPAN", 150_000)
    return np.random.default_rng(1).standard_normal(SIZE)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_in_any_order_and_chunks(name):
    values = SAMPLES[name](np.random.default_rng(0))
    assert_stands_for(sketch_of(values), values)
    assert_stands_for(sketch_of(iter(np.array_split(values, 300))), values)
    assert_stands_for(sketch_of(iter(np.array_split(np.sort(values), 5))), values)
    assert_stands_for(sketch_of(iter(np.array_split(np.sort(values)[::-1], 5))), values)


def test_ties_survive_in_a_large_sample():
    values = SAMPLES["many zeros"](np.random.default_rng(0))
    assert untie(sketch_of(values)).masses == {0.0: pytest.approx(np.mean(values == 0))}
    assert untie(sketch_of(SAMPLES["integers"](np.random.default_rng(0)))).step == 1


@pytest.mark.parametrize("step", [1e-4, 7e-4, 3e-3])
def test_fine_rounding_leaves_no_stripes(step):
    values = np.tile(np.arange(round(1 / step)) * step, round(1e6 * step))
    sketch = untie(sketch_of(np.random.default_rng(0).permutation(values))).sketch
    weights = np.diff(sketch.upto(np.linspace(0.1, 0.9, 777)))
    assert weights.std() < 1e-3 * weights.mean()


def test_threads_do_not_change_the_sketch(normal):
    one, two = (sketch_of(normal, threads=threads) for threads in (1, 2))
    assert np.array_equal(one.knots, two.knots)
    assert np.array_equal(one.after, two.after)


def test_files(normal, tmp_path):
    np.save(tmp_path / "table.npy", np.column_stack([normal, -normal]).astype(">f8"))
    assert_stands_for(sketch_of(np.load(tmp_path / "table.npy", mmap_mode="r")[:, 1]), -normal)
    with h5py.File(tmp_path / "sample.h5", "w") as file:
        assert_stands_for(sketch_of(file.create_dataset("x", data=normal[:, None])), normal)


def test_changes_to_a_copy_on_write_map_are_kept(normal, tmp_path):
    np.save(tmp_path / "sample.npy", normal)
    mapped = np.load(tmp_path / "sample.npy", mmap_mode="c")
    mapped += 1
    assert_stands_for(sketch_of(mapped), normal + 1)
    assert np.array_equal(mapped, normal + 1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_mapped_file_does_not_become_resident(normal, tmp_path):
    np.save(tmp_path / "sample.npy", np.tile(normal, 10))
    mapped = np.load(tmp_path / "sample.npy", mmap_mode="r")

    def resident_kilobytes():
        with open("/proc/self/smaps") as maps:
            return int(maps.read().split(str(tmp_path))[1].split("Rss:")[1].split()[0])

    sketch_of(np.asarray(mapped))
    assert resident_kilobytes() < 5000
    mapped.sum()
    assert resident_kilobytes() > 30_000


def test_a_stream_may_reuse_its_buffer_or_yield_single_numbers(normal):
    def refilled():
        buffer = np.empty(1000)
        for chunk in normal.reshape(-1, 1000):
            buffer[:] = chunk
            yield buffer

    assert_stands_for(sketch_of(refilled()), normal)
    assert sketch_of(value for value in (3, 1.5, 2)).knots.tolist() == [1.5, 2, 3]


def test_missing_values_are_counted_on_every_path(normal):
    assert sketch_of(np.ma.masked_greater(normal, 2)).missing == (normal > 2).sum()
    assert sketch_of([1.0, None, np.nan, 2.0]).missing == 2
    assert sketch_of([1.0, 2.0, 3.0], [1, np.nan, 1]).missing == 1
    normal[:200_000] = np.nan
    assert sketch_of(normal).missing == 200_000
    assert_stands_for(sketch_of(normal), normal[200_000:])


def test_weights_in_every_form(normal):
    values, counts = normal[:100_000], np.random.default_rng(2).integers(3, size=100_000)
    chunks = np.split(values, 4), np.split(counts, 4)
    for sketch in (
        sketch_of(values, counts),
        sketch_of(*chunks),
        sketch_of(zip(*chunks, strict=True)),
    ):
        assert_stands_for(sketch, values.repeat(counts))


def test_a_dask_array_is_reduced_on_its_workers():
    distributed, array = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    sample = array.random.default_rng(0).standard_normal(10**6, chunks=10**5)
    values = sample.compute(scheduler="synchronous")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        assert_stands_for(sketch_of(sample), values)
        assert_stands_for(sketch_of(sample[sample > 0]), values[values > 0])
        reduced = client.run(lambda: "fastpost.tasks.density.binning" in __import__("sys").modules)
        assert any(reduced.values())
        with pytest.raises(fp.InputError, match="infinite"):
            fp.density(sample + np.inf)
