import errno
import inspect
import re
import runpy
from typing import NamedTuple

import numba
import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from scipy import special, stats

import fastpost as fp
from fastpost.kernels import elementary, jit
from fastpost.kernels.families import log_density
from fastpost.kernels.random import random_bits, uniform
from fastpost.kernels.sequence import metropolis


@numba.njit
def stream(key, length):
    bits, uniforms = np.empty(length, np.uint64), np.empty((2, length))
    for position in range(length):
        bits[position] = own = random_bits(np.uint64(key), position)
        uniforms[0, position], uniforms[1, position] = uniform(own, 0, 31), uniform(own, 32, 24)
    return bits, uniforms


def test_splitmix64_known_answers():
    assert stream(0, 3)[0].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert stream(1234567, 3)[0].tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
    ]


def test_fields_of_bits_are_uniform_and_unrelated():
    low, high = stream(7, 100_000)[1]
    assert min(stats.kstest(field, "uniform").pvalue for field in (low, high)) > 0.01
    assert abs(np.corrcoef([low[1:], high[1:], low[:-1]]) - np.eye(3)).max() < 0.012


@numba.njit(**jit.OPTIONS)
def elementary_functions(x):
    out = np.empty((3, len(x)))
    for k in range(len(x)):
        out[0, k], out[1, k] = elementary.exp(x[k]), elementary.rough_exp(x[k])
        out[2, k] = elementary.log(out[0, k])
    return out


def test_exp_and_log():
    x = np.r_[np.linspace(-708, 708, 20_001), np.linspace(-1, 1, 2001)]
    exp, rough_exp, log = elementary_functions(x)
    np.testing.assert_allclose(exp, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(rough_exp, np.exp(x), rtol=1e-8)
    np.testing.assert_allclose(log, np.log(exp), rtol=1e-15)


@numba.njit
def log_densities(family, z):
    out = np.empty(len(z))
    for k in range(len(z)):
        out[k] = log_density(family, z[k])
    return out


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        (fp.Student(2.5), stats.t(2.5).logpdf),
        (fp.Cauchy(), stats.cauchy.logpdf),
        (fp.Laplace(), stats.laplace.logpdf),
        (fp.Gaussian(), stats.norm.logpdf),
        (
            fp.Horseshoe(),
            lambda z: np.log(special.exp1(z * z / 2) / (2 * np.pi**3) ** 0.5) + z * z / 2,
        ),
    ],
)
def test_log_densities(family, truth):
    z = -np.geomspace(1e-20, 35, 3000)
    np.testing.assert_allclose(log_densities(family.kernel, z), truth(z), atol=1e-8)


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="counts AVX loops")
@pytest.mark.parametrize("family", [fp.Student(3), fp.Horseshoe(), fp.Laplace()], ids=repr)
def test_the_jump_vectorises(family):
    """A loop that stops vectorising gives no sign but its speed, so count them in the code."""
    fp.sample(fp.SequenceModel([1.0], 1, fp.SeriesPrior(family, 1)), 1)
    kind = numba.typeof(family.kernel)
    signature = next(known for known in metropolis.jump.signatures if known[0] == kind)
    code = numba.njit(signature, **jit.OPTIONS)(metropolis.jump.py_func).inspect_llvm(signature)
    loops = inspect.getsource(metropolis.jump.py_func).count("for k in")
    assert len(re.findall(r"^vector\.body\d*:", code, re.MULTILINE)) >= loops - 3


def test_the_cache_key_follows_imported_modules(tmp_path):
    digests = []
    for constant in 1, 2:
        folder = tmp_path / str(constant)
        for name, source in {
            "model/caller.py": "from .sibling import constant",
            "model/sibling.py": "from ..other.callee import constant",
            "other/callee.py": f"constant = {constant}",
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(source)
        digests.append(jit._digest(folder / "model" / "caller.py"))
    assert digests[0] != digests[1]


def test_kernels_compile_where_nothing_can_be_cached(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr(jit, "_digest", lambda module: "")
    assert jit.kernel(lambda x: x + 1)(1) == 2


CACHED = "from fastpost.kernels.jit import kernel\n@kernel\ndef twice(x): return 2 * x\n"


def twice_in_a_new_module(folder):
    return runpy.run_path(str(folder / "cached.py"))["twice"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "cached.py").write_text(CACHED)
    twice_in_a_new_module(tmp_path)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:30])
    assert twice_in_a_new_module(tmp_path)(2) == 4
    assert file.stat().st_size > 30


def test_a_cache_that_takes_no_writes_does_no_harm(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "_open_for_write", full)
    (tmp_path / "cached.py").write_text(CACHED)
    assert twice_in_a_new_module(tmp_path)(2) == 4


class Foreign(NamedTuple):
    value: float


def test_types_from_outside_the_package_stay_out_of_the_cache():
    ours = fp.Cauchy().kernel
    assert jit._is_ours(numba.typeof((ours, np.zeros(1))))
    assert not jit._is_ours(numba.typeof((ours, (Foreign(1.0), 1))))
