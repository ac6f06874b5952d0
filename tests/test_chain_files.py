import dataclasses
import errno
import os
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import xarray

import fastpost as fp
from fastpost.sampling import blocks, interruption
from fastpost.store import disk
from fastpost.store.writer import FileStore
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
    command = [sys.executable, "-m", "scripts.kill_campaign", *fault.split()]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(result.stdout.split()[0]) >= 8


@posix_only
def test_a_checkpoint_that_the_disk_refuses_is_an_error(tmp_path, monkeypatch):
    import resource

    save, limits = FileStore._write_other_slot, resource.getrlimit(resource.RLIMIT_FSIZE)

    def save_while_full(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            save(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(FileStore, "_write_other_slot", save_while_full)
    with pytest.raises(OSError, match="File too large"):
        fp.sample(MODEL, 50, out=tmp_path / "run.h5")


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
@pytest.mark.parametrize("locking", ["", "TRUE"])
def test_a_live_run_can_be_read_refuses_writers_and_stops_on_ctrl_c(tmp_path, locking, monkeypatch):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", locking)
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
    def no_room(draft, size):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(disk, "reserve", no_room)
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


def change_the_model(path):
    path.write_bytes(path.read_bytes().replace(b'"n": 100.0', b'"n": 101.0'))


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
        (change_the_model, "header"),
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


def flip_a_bit(path, name, index):
    with h5py.File(path, "r+") as file:
        file[name][index] = np.nextafter(file[name][index], np.inf, dtype=file[name].dtype)


@pytest.mark.parametrize("seed", range(6))
def test_a_flipped_bit_in_any_draw_is_named(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "run.h5"
    options = {"dtype": ("f4", "f8")[seed % 2], "keep": (None, [3, 200, 299])[seed // 3]}
    run = fp.sample(MODEL, 50, out=path, **options)
    index = tuple(rng.integers(run["f"].shape))
    flip_a_bit(path, "posterior/f", index)
    for action in (
        lambda: fp.load(path).summary(),
        lambda: fp.load(path).quantile("f", 0.5),
        lambda: fp.load(path)["f"][:],
        lambda: fp.resume(path),
        lambda: fp.resume(path, 60),
    ):
        with pytest.raises(fp.InputError, match=f"damaged: the draws of 'f' in chain {index[0]}"):
            action()


def test_a_flipped_bit_in_the_models_data_is_named(path):
    flip_a_bit(path, "fastpost/array_0", 7)
    with pytest.raises(fp.InputError, match="damaged: its model"):
        fp.resume(path, 60)


def stopped(path, monkeypatch, checkpoints=3):
    """Leave a run of 1000 draws after some blocks of 100 sweeps."""
    save, count = FileStore.checkpoint, iter(range(checkpoints - 1))

    def save_and_stop(*arguments):
        save(*arguments)
        if next(count, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_SECONDS", 0)
        patch.setattr(blocks, "CHECKPOINT_SHARE", np.inf)
        patch.setattr(type(MODEL), "shortest_block", 100)
        patch.setattr(FileStore, "checkpoint", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            fp.sample(MODEL, out=path)
    return Path(f"{path}.part")


def test_an_unfinished_file_resumes_under_any_name(tmp_path, monkeypatch):
    moved = stopped(tmp_path / "run.h5", monkeypatch).rename(tmp_path / "moved.h5")
    assert np.array_equal(fp.resume(moved)["f"], fp.sample(MODEL)["f"])


def test_a_last_block_that_missed_the_disk_is_sampled_again(tmp_path, monkeypatch):
    partial = stopped(tmp_path / "run.h5", monkeypatch)
    with h5py.File(partial, "r+") as file:
        file["posterior/f"][1, 250:] = 0
    assert np.array_equal(fp.resume(partial)["f"], fp.sample(MODEL)["f"])


def test_a_zeroed_extension_does_not_hide_the_finished_file(path, caplog):
    Path(f"{path}.part").write_bytes(bytes(10**5))
    assert np.array_equal(fp.load(path)["f"], fp.sample(MODEL, 50)["f"])
    assert ".part is not a fastpost chain file, or is damaged" in caplog.text
    assert np.array_equal(fp.resume(path, 60)["f"], fp.sample(MODEL, 60)["f"])


def test_a_file_is_on_the_disk_before_it_takes_a_name(tmp_path, monkeypatch):
    events, replace = [], os.replace
    monkeypatch.setattr(disk, "sync", lambda path: events.append(path.suffix))
    monkeypatch.setattr(os, "replace", lambda *paths: events.append("rename") or replace(*paths))
    fp.sample(MODEL, 50, out=tmp_path / "run.h5")
    assert events[events.index("rename") - 1 :][:3] == [".draft", "rename", ""]
    assert events[-3:] == [".part", "rename", ""]


def test_a_class_of_the_users_never_stands_in_for_ours(tmp_path):
    model = dataclasses.replace(MODEL, prior=fp.SeriesPrior(fp.Laplace(), 1))
    fp.sample(model, 5, out=tmp_path / "run.h5")

    class Laplace(fp.Gaussian, kind="laplace"):
        pass

    assert np.array_equal(fp.resume(tmp_path / "run.h5", 9)["f"], fp.sample(model, 9)["f"])


def test_a_disk_that_reserves_no_room_will_do(tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    assert fp.sample(MODEL, 5, out=tmp_path / "run.h5").complete


@posix_only
def test_a_limit_on_file_sizes_is_an_error_that_leaves_nothing(tmp_path):
    np.savetxt(tmp_path / "y.txt", np.random.default_rng(0).normal(size=500))
    command = f"ulimit -f 1000; '{sys.executable}' -m fastpost denoise y.txt --chains-out run.h5"
    result = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "run.h5: File too large" in result.stderr
    assert os.listdir(tmp_path) == ["y.txt"]


FORKING = """
import os, sys, time
from fastpost.sampling.interruption import writing
with writing(sys.argv[1]):
    if os.fork() == 0:
        print(flush=True)
        sys.stdin.read()
    os._exit(0)
"""


@posix_only
def test_a_forked_worker_that_outlives_the_writer_holds_no_lock(path):
    with subprocess.Popen([sys.executable, "-c", FORKING, path], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        writer.wait()
        assert fp.resume(path, 60).draws == 60


@posix_only
def test_by_macos_rules_a_sync_empties_the_drives_own_cache(path, monkeypatch):
    """Simulated: there, that takes a request of its own."""
    import fcntl

    requests = []
    monkeypatch.setattr(disk, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: requests.append(request))
    disk.replace(path, path.with_name("moved.h5"))
    assert requests == [51, 51]  # The file, and then its folder.


def test_by_windows_rules_a_rename_waits_for_readers_and_paths_take_double_quotes(
    path, monkeypatch
):
    """Simulated: there, a file cannot be renamed or replaced while any program has it open."""
    refusals, replace = iter(range(3)), os.replace

    def replace_unless_open(*paths):
        held = {file.path for file in psutil.Process().open_files()}
        assert not held & set(map(str, paths))
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    for module in disk, interruption:
        monkeypatch.setattr(module, "sys", types.SimpleNamespace(platform="win32"))
    assert fp.resume(path, 60).draws == 60
    assert interruption.resume_command(r"C:\R&D\a b.h5") == r'fastpost resume "C:\R&D\a b.h5"'
