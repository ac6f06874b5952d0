import errno
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import fastpost as fp
from fastpost.store import writer
from tests.examples.sequence import EXAMPLES

MODEL = EXAMPLES[0]
ROOT = Path(__file__).parents[1]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@pytest.fixture
def path(tmp_path):
    fp.sample(MODEL, 50, out=tmp_path / "run.h5")
    return tmp_path / "run.h5"


@posix_only
@pytest.mark.parametrize("fault", ["random 15", "writes", "full 8"])
def test_no_fault_loses_a_run(fault):
    command = [sys.executable, ROOT / "scripts" / "kill_campaign.py", *fault.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(result.stdout.split()[0]) >= 8


ENDLESS = """
import signal, sys, fastpost as fp
from fastpost.sampling import blocks
from tests.examples.sequence import EXAMPLES
signal.signal(signal.SIGINT, signal.default_int_handler)
blocks.BLOCK_SECONDS = 0.02
fp.sample(EXAMPLES[0], 10**6, chains=1, thin=200, keep=[0, 200], threads=2, out=sys.argv[1])
"""


def draws_beyond(path, count, child):
    """Watch a live run until it has saved more than `count` draws."""
    while child.poll() is None:
        try:
            if (live := fp.load(path)).draws > count:
                return live
        except FileNotFoundError:
            pass
        time.sleep(0.01)
    pytest.fail(child.stderr.read())


@posix_only
def test_a_live_run_can_be_read_refuses_writers_and_stops_on_ctrl_c(tmp_path):
    path = tmp_path / "my run.h5"
    command = [sys.executable, "-c", ENDLESS, path]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as child:
        try:
            early = draws_beyond(path, 20, child)
            assert not path.exists()
            assert "of 1000000" in str(early.summary())
            with h5py.File(f"{path}.part"):  # Another tool's reader, with its usual lock.
                time.sleep(0.05)
            for write in (
                lambda: fp.resume(path),
                lambda: fp.sample(MODEL, out=path, overwrite=True),
            ):
                with pytest.raises(fp.InputError, match="being written"):
                    write()
            draws_beyond(path, fp.load(path).draws, child)
            child.send_signal(signal.SIGINT)
            assert f"fastpost resume '{path}'" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    resumed = fp.resume(path, fp.load(path).draws + 3)
    truth = fp.sample(MODEL, resumed.draws, chains=1, thin=200, keep=[0, 200])["f"]
    np.testing.assert_array_equal(resumed["f"], truth)
    np.testing.assert_array_equal(early["f"], truth[:, : early.draws])


def test_a_failed_extension_leaves_the_finished_file(path, monkeypatch):
    def no_room(draft):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(writer, "_reserve", no_room)
    with pytest.raises(OSError, match="No space"):
        fp.resume(path, 100)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_nothing_is_overwritten_or_cut_without_the_users_word(path):
    before, old = path.read_bytes(), fp.load(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fp.sample(MODEL, out=path)
    with pytest.raises(fp.InputError, match="at least 50"):
        fp.resume(path, 10)
    assert (fp.resume(path).draws, path.read_bytes()) == (50, before)
    assert fp.sample(MODEL, 5, out=path, overwrite=True).draws == 5
    with pytest.raises(fp.InputError, match="another run"):
        old["f"][0]


def set_version(path):
    with h5py.File(path, "r+") as file:
        file["fastpost"].attrs["format_version"] = 99


def zero_metadata(path):
    content = path.read_bytes()
    path.write_bytes(content[:700] + bytes(3000) + content[3700:])


def spoil_checkpoints(path):
    with h5py.File(path, "r+") as file:
        for slot in range(2):
            file[f"fastpost/checkpoint_{slot}"][20:28] = 7


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1000]), "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:40]), "truncated|damaged"),
        (lambda path: path.write_text("x,y\n1,2\n" * 50), "not a fastpost chain file"),
        (lambda path: path.write_text(""), "not a fastpost chain file"),
        (lambda path: h5py.File(path, "w").close(), "HDF5 file, but not"),
        (set_version, "newer format"),
        (zero_metadata, "damaged"),
        (spoil_checkpoints, "checksum"),
        (Path.unlink, "no chain file"),
    ],
)
def test_unfit_files_get_their_cause_named(path, damage, cause):
    damage(path)
    for action in fp.load, fp.resume:
        with pytest.raises(fp.InputError, match=cause):
            action(path)


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_xarray_opens_a_finished_file_beside_fastpost(tmp_path, engine):
    run = fp.sample(MODEL, 50, keep=[4, 250], out=tmp_path / "run.h5")
    with xarray.open_datatree(run.path, engine=engine) as tree:
        np.testing.assert_array_equal(tree["posterior/f"].sel(coefficient=250), run["f"][..., 1])
        assert tree["sample_stats/acceptance_rate"].dims == ("chain", "draw")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_a_finished_file(tmp_path):
    import arviz

    run = fp.sample(EXAMPLES[2], 200, out=tmp_path / "run.h5")
    rhat = arviz.rhat(arviz.from_netcdf(run.path).posterior)
    np.testing.assert_allclose(rhat["f"], run.summary()["f"]["rhat"])


def test_format_version_1_opens_whole_and_resumes(tmp_path):
    path = shutil.copy(ROOT / "tests" / "data" / "format_1.h5", tmp_path)
    with h5py.File(path) as file:
        stored = file["posterior/f"][:]
    old = fp.load(path)
    assert (old["f"].shape, old.mean("f").shape, old.model.n) == ((2, 20, 3), (130,), 100)
    np.testing.assert_allclose(old.mean("f")[[0, 1, 129]], stored.mean(axis=(0, 1)))
    longer = fp.resume(path, 2000)
    np.testing.assert_array_equal(longer["f"][:, :20], stored)
    truth = fp.exact(old.model)
    assert np.all(abs(longer.mean("f") - truth.mean) < 0.15 * truth.sd)
