"""10^9 stored updates (8 GB), beside sampling alone, a raw write and emcee's backend."""

import os

import numpy as np
import pytest

from benchmarks.measure import best_of, in_fresh_process

RUN = """
import sys, time, numpy as np, fastpost as fp
path, size, draws, stored = sys.argv[1], *map(int, sys.argv[2:])
x = np.random.default_rng(0).normal(size=size) / 1e3
model = fp.SequenceModel(x, 1e6, fp.SeriesPrior(fp.Student(3), fp.LogPower(1.5)))
fp.sample(fp.SequenceModel(x[:9], 1e6, model.prior), out=path + ".warm", overwrite=True)
began = time.perf_counter()
if stored:
    fp.sample(model, draws, out=path)
else:  # The same sweeps, of which only the last is kept.
    fp.sample(model, 1, thin=draws)
print(time.perf_counter() - began)
"""
READ = """
import sys, time, fastpost as fp
run = fp.load(sys.argv[1])
for job in lambda: run["f"][:, :, 7], run.mean, lambda: run.quantile("f", [0.025, 0.975]):
    began = time.perf_counter()
    job()
    print(time.perf_counter() - began)
"""


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "run.h5"
    for file in tmp_path.iterdir():
        file.unlink()


def raw_write_seconds(path, size):
    block = np.random.default_rng(0).bytes(2**23)
    with open(path, "wb", buffering=0) as file:

        def write_and_sync():
            for _ in range(size // len(block)):
                file.write(block)
            os.fsync(file.fileno())

        seconds, _ = best_of(write_and_sync, 1)
    path.unlink()
    return seconds


@pytest.mark.parametrize("size", [10**4, 10**6])
def test_a_billion_updates(benchmark, report, path, size):
    draws, label = 10**9 // (4 * size), f"1e9 updates of {size:.0e} coefficients"
    alone, _ = in_fresh_process(RUN, path, size, draws, 0)
    raw = min(raw_write_seconds(path, 8 * 10**9) for _ in range(2))
    _, short_peak = in_fresh_process(RUN, path, size, draws // 10, 1)
    path.unlink()
    os.sync()
    seconds, peak = benchmark.pedantic(in_fresh_process, (RUN, path, size, draws, 1))
    floor = max((alone, "sampling alone"), (raw, "raw write and sync"))
    missed = "the system's copy and the check of the chains share two cores" * (os.cpu_count() <= 2)
    report(f"{label}, s", seconds, floor[1], floor[0], "<= 1.3", missed=missed)
    report(f"{label}, peak MB", peak, "a tenth as long", short_peak, limit="< 400")
    *times, peak = in_fresh_process(READ, path)
    for job, taken in zip(["one coefficient", "means", "quantiles"], times, strict=True):
        report(f"  then {job}, s", taken)
    report("  their peak MB", peak)


@pytest.mark.parametrize("size", [200, 10**4])
def test_beside_emcees_backend(benchmark, report, path, size):
    """emcee only writes, with no sampling, and as many walkers as suit it."""
    emcee, walkers, steps = pytest.importorskip("emcee"), 64, 200
    backend = emcee.backends.HDFBackend(path.with_name("emcee.h5"))
    backend.reset(walkers, size)
    backend.grow(steps, None)
    coordinates = np.random.default_rng(0).normal(size=(walkers, size))
    state = emcee.State(coordinates, np.zeros(walkers), random_state=[0])
    theirs, _ = best_of(
        lambda: [backend.save_step(state, np.ones(walkers, bool)) for _ in range(steps)], 1
    )
    seconds, _ = benchmark.pedantic(in_fresh_process, (RUN, path, size, walkers * steps // 4, 1))
    megabytes = 8e-6 * walkers * steps * size
    report(
        f"{size} coefficients to disk, MB/s",
        megabytes / seconds,
        "emcee",
        megabytes / theirs,
        ">= 2",
    )
