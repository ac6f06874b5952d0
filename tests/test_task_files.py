"""A task's chain file gives back the task's result, wherever the task was stopped."""

import dataclasses
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import fastpost as fp
from fastpost import machine, parallel
from fastpost.models.density.splines import SplineDensity
from fastpost.progress import Progress
from fastpost.store.writer import FileStore
from fastpost.tasks.base import Task
from tests.tasks import TASKS, differences

ROOT = Path(__file__).parents[1]
every_task = pytest.mark.parametrize("name", TASKS)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")


def interrupt(*arguments):
    raise KeyboardInterrupt


@every_task
def test_the_file_alone_gives_the_fit_that_the_task_gives_without_one(name, tmp_path):
    alone, written = TASKS[name](), TASKS[name](out=tmp_path / "run.h5")
    moved = (tmp_path / "run.h5").rename(tmp_path / "moved.h5")
    assert differences(fp.load(moved).fit(), alone) == []
    assert type(written) is type(alone) is fp.Fit
    assert differences(TASKS[name](seed=1), alone) != []


@every_task
@pytest.mark.parametrize("stage", [(Task, "finish"), (FileStore, "saved"), (FileStore, "finish")])
def test_resuming_from_any_stage_gives_the_same_fit(name, stage, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(*stage, interrupt)
        with pytest.raises(KeyboardInterrupt):
            TASKS[name](out=tmp_path / "run.h5")
    assert "fastpost resume" in caplog.text
    assert differences(fp.resume(tmp_path / "run.h5", threads=1).fit(), TASKS[name]()) == []
    assert [path.name for path in tmp_path.iterdir()] == ["run.h5"]


def test_a_density_goes_on_past_its_first_draws_within_one_run():
    assert TASKS["density"]().run.draws > 150


def test_an_unfinished_fit_says_so(tmp_path, monkeypatch):
    path = tmp_path / "run.h5"
    for stage, message in (
        ((Task, "finish"), "no result yet"),
        ((FileStore, "write"), "no draws yet"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(*stage, interrupt)
            with pytest.raises(KeyboardInterrupt):
                TASKS["density"](out=path, overwrite=True)
        assert not fp.load(path).complete
        assert "draws" in str(fp.load(path).summary())
        with pytest.raises(fp.InputError, match=f"{message}.*fastpost resume"):
            fp.load(path).fit()
    monkeypatch.setattr(FileStore, "resize", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fp.resume(path)
    assert "unfinished" in fp.load(path).fit().notes[-1]


def test_a_models_run_has_no_fit(tmp_path):
    fp.sample(TASKS["invert"]().model, 3, out=tmp_path / "run.h5")
    with pytest.raises(fp.InputError, match="not by a task"):
        fp.load(tmp_path / "run.h5").fit()


def test_a_changed_constant_does_not_reach_a_saved_run(tmp_path, monkeypatch):
    model = TASKS["density"]().model
    fp.sample(model, 5, out=tmp_path / "run.h5")
    changed = tuple(2 * value for value in SplineDensity.__init__.__defaults__)
    monkeypatch.setattr(SplineDensity.__init__, "__defaults__", changed)
    resumed = fp.resume(tmp_path / "run.h5", 10)["f"][:]
    assert np.array_equal(resumed, fp.sample(model, 10)["f"])
    assert not np.array_equal(
        resumed, fp.sample(dataclasses.replace(model, polynomial_scale=3), 10)["f"]
    )


@posix_only
@every_task
def test_a_killed_process_loses_nothing(name):
    command = [sys.executable, "-m", "scripts.kill_campaign", "random", "4", "--job", name]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.startswith("4 faults, 0 runs lost"), result.stdout + result.stderr


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_is_stopped_as_it_prepares_and_resume_finishes_the_job(stop, tmp_path):
    y = np.sin(np.arange(64) / 9) + np.random.default_rng(0).normal(0, 0.1, 64)
    np.savetxt(tmp_path / "y.csv", np.c_[np.arange(64) / 4, y], "%.6f", ",", header="t [s],U [V]")
    np.savetxt(tmp_path / "kernel.csv", [0.5, 0.3, 0.2])
    fit = ["deconvolve", "y.csv", "kernel.csv", "--draws", "30"]
    slowly = (
        "import signal, time; from fastpost.cli import main; from fastpost.tasks.base import Task;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "Task.finish = lambda *_: (print(flush=True), time.sleep(60)); main()"
    )
    command = [sys.executable, "-c", slowly, *fit, "--chains-out", "run.h5"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=-1, stderr=-1, text=True) as child:
        child.stdout.readline()
        child.send_signal(stop)
        assert "fastpost resume" in child.communicate()[1]
    assert child.returncode == 128 + stop
    for arguments in ["resume", "run.h5", "-o", "a.csv", "--plot", "a.svg"], [*fit, "-o", "b.csv"]:
        subprocess.run([sys.executable, "-m", "fastpost", *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert "U [V]" in (tmp_path / "a.svg").read_text()


@every_task
def test_each_task_shows_its_stages_if_asked(name, capsys):
    TASKS[name](progress=False)
    assert capsys.readouterr().err == ""
    TASKS[name](progress=True)
    assert "100%" in capsys.readouterr().err


def test_ctrl_c_stops_the_other_threads_at_their_next_step():
    began, steps = threading.Event(), []

    def work(item):
        if threading.current_thread() is threading.main_thread():
            began.wait()
            raise KeyboardInterrupt
        for _ in range(10_000):
            began.set()
            steps.append(bar.advance())
            time.sleep(0.001)

    with Progress("work") as bar, pytest.raises(KeyboardInterrupt):
        parallel.threaded_map(work, range(2), 2)
    assert len(steps) < 10_000


@pytest.mark.parametrize("name", ["denoise under a prior", "deconvolve", "invert"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_what_cannot_fit_is_refused_first_with_remedies_that_the_call_takes(
    name, on_disk, tmp_path, monkeypatch
):
    monkeypatch.setattr(Task, "_driver_and_fit", interrupt)
    with pytest.raises(fp.InputError, match=r"needs [\d,.]+ GB.*draws=") as refusal:
        TASKS[name](draws=10**12, out=tmp_path / "run.h5" if on_disk else None)
    assert not any(word in str(refusal.value) for word in ("thin", "keep", "dtype"))
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("membership", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("0::/unmounted", ".", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_memory_limit_is_seen(membership, folder, files, tmp_path, monkeypatch):
    group = tmp_path / folder
    (group / "step").mkdir(parents=True)
    (group / "step" / files[0]).write_text("max\n")
    (group / files[0]).write_text("300000000\n")
    (group / files[1]).write_text("250000000\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]} 40000000\n")
    (tmp_path / "cgroup").write_text(f"7:cpu,cpuacct:/\n{membership}\n")
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    with pytest.raises(fp.InputError, match=r"memory has 90\.0 MB free"):
        TASKS["invert"](draws=10**6)


def test_tasks_run_without_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert TASKS["invert"](progress=True).run.complete
    assert TASKS["denoise"]().band(simultaneous=True)[0].size
