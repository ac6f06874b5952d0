"""Measuring time, memory and effective samples, and running NUTS on a log density."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

RELEASE = "d414c1c"


def best_of(function, rounds):
    """The least time that a call takes, and its result."""
    seconds, result = [], None
    for _ in range(rounds):
        del result  # Or it would hold memory that the next round could use.
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def least_ess(draws):
    """The least bulk ESS, by ArviZ, of draws shaped (chain, draw, scalar)."""
    stats = pytest.importorskip("arviz_stats.base").array_stats
    return stats.ess(np.ascontiguousarray(np.moveaxis(draws, 2, 0)), method="bulk").min()


# getrusage would report the parent's peak, which a child inherits.
REPORT_PEAK = """
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(int(status["VmHWM"].split()[0]) / 1000)
"""


def in_fresh_process(script, *arguments, folder=None):
    """The numbers that a script prints, and then its peak memory in MB. Linux only."""
    command = [sys.executable, "-c", script + REPORT_PEAK, *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command, cwd=folder, text=True).split()]


def in_release(script, *arguments):
    """The same under release 0.1.0, which is taken from this clone's history."""
    folder = Path(tempfile.gettempdir(), f"fastpost-{RELEASE}")
    if not folder.exists():
        archive = subprocess.check_output(
            ["git", "archive", RELEASE], cwd=Path(__file__).parents[1]
        )
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return in_fresh_process(script, *arguments, folder=folder)


def nutpie_nuts(log_density, size, draws, warmup=300, **options):
    """Seconds and four chains for log_density(xp, z). Compiling and warm-up are not counted."""
    nutpie, pymc = pytest.importorskip("nutpie"), pytest.importorskip("pymc")
    with pymc.Model() as model:
        z = pymc.Flat("z", shape=size)
        pymc.Potential("posterior", log_density(pytest.importorskip("pytensor.tensor"), z))
    compiled = nutpie.compile_pymc_model(model, backend="numba")
    options |= {"cores": 1, "progress_bar": False, "seed": 1}
    nutpie.sample(compiled, chains=1, tune=20, draws=2, maxdepth=2, **options)
    seconds, trace = best_of(
        lambda: nutpie.sample(compiled, chains=4, tune=warmup, draws=draws, **options), 1
    )
    warm, kept = (float(trace[f"{at}sample_stats"]["n_steps"].sum()) for at in ("warmup_", ""))
    return seconds * kept / (warm + kept), trace["posterior"]["z"].to_numpy()


def numpyro_nuts(log_density, size, draws, warmup=300, **options):
    """The same by NumPyro, with its loop compiled whole."""
    jax, infer = pytest.importorskip("jax"), pytest.importorskip("numpyro.infer")
    nuts = infer.NUTS(potential_fn=lambda z: -log_density(jax.numpy, z), **options)
    starts = np.random.default_rng(1).uniform(-2, 2, (4, size))
    states = [
        nuts.init(jax.random.PRNGKey(chain), warmup, jax.numpy.array(start), (), {})
        for chain, start in enumerate(starts)
    ]

    def step(state, _):
        state = nuts.sample(state, (), {})
        return state, state.z

    fifty = jax.jit(lambda state: jax.lax.scan(step, state, length=50))

    def advance(count):
        blocks = []
        for chain in np.repeat(range(4), count // 50):
            states[chain], block = jax.block_until_ready(fifty(states[chain]))
            blocks.append(block)
        return blocks

    advance(warmup)
    seconds, blocks = best_of(lambda: advance(draws), 1)
    return seconds, np.reshape(blocks, (4, draws, size)).astype(np.float64)
