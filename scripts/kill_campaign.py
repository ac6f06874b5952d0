"""Break runs in many ways, and check that each opens, loses at most a block, and resumes exactly.

    python -m scripts.kill_campaign random 500   # SIGKILL at random moments
    python -m scripts.kill_campaign writes       # SIGKILL halfway through each write in turn
    python -m scripts.kill_campaign full 50      # the disk takes no more at random moments
    python -m scripts.kill_campaign ctrl-c 20    # SIGINT at random moments

The job is a sequence model's run that also extends itself once, so that moving to a larger file
gets broken too. `--job tasks` takes each of the tests' tasks in turn, and compares whole fits.
POSIX only.
"""

import argparse
import io
import itertools
import logging
import os
import resource
import signal
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import h5py
import numpy as np

import fastpost as fp
from fastpost.sampling import blocks
from fastpost.store import writer
from fastpost.store.writer import FileStore
from tests.tasks import TASKS, differences

blocks.BLOCK_SECONDS, blocks.CHECKPOINT_SHARE = 0, np.inf  # Blocks as short as the model allows.
# A task's model allows blocks of one sweep, and would then do little but sync hundreds of them.
TASK_BLOCK_SECONDS = 0.01


class ModelJob:
    def __init__(self, size: int, draws: int) -> None:
        prior = fp.SeriesPrior(fp.Student(3), fp.Polynomial(2))
        self.model = fp.SequenceModel(np.random.default_rng(0).normal(size=size), 9, prior)
        self.truth = self.start(None, draws)

    def start(self, path: Path | None, draws: int) -> fp.Run:
        return fp.sample(self.model, draws, chains=2, warmup=300, thin=2, out=path, seed=1)

    def run(self, path: Path) -> None:
        self.start(path, self.truth.draws // 2)
        fp.resume(path, self.truth.draws)

    def finish(self, path: Path) -> fp.Run:
        return fp.resume(path, self.truth.draws, threads=1)


class TaskJob:
    def __init__(self, name: str) -> None:
        self.task = TASKS[name]
        with tempfile.TemporaryDirectory() as folder:
            self.truth = self.task(out=Path(folder, "run.h5")).run
            self.truth = {name: self.truth[name][:] for name in self.truth}
        self.fit = self.task()

    def run(self, path: Path) -> None:
        self.task(out=path)

    def finish(self, path: Path) -> fp.Run:
        run = fp.resume(path, threads=1)
        assert not (found := differences(fp.load(path).fit(), self.fit)), f"{found} differ"
        return run


def report_checkpoints(reports: int) -> None:
    """Write the draws that each checkpoint has saved to a pipe, and 0 once there is a file."""
    save, begin = FileStore.checkpoint, FileStore.open

    def save_and_report(store, position, strands):
        save(store, position, strands)
        os.write(reports, f"{store.plan.draws_after(position.sweeps)} ".encode())

    FileStore.checkpoint = save_and_report
    FileStore.open = lambda *arguments: (begin(*arguments), os.write(reports, b"0 "))


def die_in_write(number: int) -> None:
    """Die halfway through the write with this number, be it HDF5's or the store's own."""
    count, create = itertools.count(), h5py.h5f.create

    class Doomed(io.FileIO):
        def write(self, content):
            if next(count) == number:
                super().write(bytes(content)[: len(content) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            return super().write(content)

    def create_doomed(name, fapl):
        fapl.set_fileobj_driver(h5py.h5fd.fileobj_driver, Doomed(name, "w+"))
        return create(name, fapl=fapl)

    h5py.h5f.create, writer.FileIO = create_doomed, Doomed


def fill_disk_after(seconds: float) -> None:
    """Make the system refuse every later write to a file."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    threading.Timer(seconds, resource.setrlimit, (resource.RLIMIT_FSIZE, (0, 0))).start()


def break_run(
    fault: str, number: int, delay: float, job, path: Path
) -> tuple[bool, int | None, float]:
    """Whether the fault struck, the draws last reported saved, and the time taken to stop."""
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            logging.disable()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.write(sink, b" ")
            if fault == "writes":
                die_in_write(number)
            if fault == "full":
                fill_disk_after(delay)
            report_checkpoints(sink)
            job.run(path)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(sink)
    os.read(source, 1)
    if fault in ("random", "ctrl-c"):
        time.sleep(delay)
        os.kill(child, signal.SIGKILL if fault == "random" else signal.SIGINT)
    signalled = time.perf_counter()
    struck = os.waitpid(child, 0)[1] != 0
    with os.fdopen(source) as reports:
        saved = max(map(int, reports.read().split()), default=None)
    return struck, saved, time.perf_counter() - signalled


def verify(job, path: Path, promised: int | None) -> None:
    """Raise unless the file holds the true draws promised, and resumes to the rest."""
    try:
        left = fp.load(path)
    except FileNotFoundError:
        assert promised is None, "the file is gone"
        job.run(path)
    else:
        assert left.draws >= (promised or 0), "saved draws were lost"
        for name in left:
            assert np.array_equal(left[name], job.truth[name][:, : left.draws]), "wrong draws"
    resumed = job.finish(path)
    for name in job.truth:
        assert np.array_equal(resumed[name], job.truth[name]), f"the resumed {name} differs"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("fault", choices=["random", "writes", "full", "ctrl-c"])
    parser.add_argument("faults", type=int, nargs="?", default=10**6, help="how many to cause")
    parser.add_argument("--job", choices=["model", "tasks", *TASKS], default="model")
    fault, wanted, name = vars(parser.parse_args()).values()
    warnings.simplefilter("ignore", fp.ConvergenceWarning)
    if name == "model":
        jobs = [ModelJob(*((256, 130) if fault == "writes" else (300, 2000)))]
    else:
        blocks.BLOCK_SECONDS = TASK_BLOCK_SECONDS
        jobs = list(map(TaskJob, TASKS if name == "tasks" else [name]))
    rng, caused, lost, slowest = np.random.default_rng(0), 0, 0, 0.0
    with tempfile.TemporaryDirectory() as root:
        jobs[0].run(Path(root, "warm.h5"))
        durations = [
            break_run("none", 0, 0, job, Path(root, f"{index}.h5"))[2]
            for index, job in enumerate(jobs)
        ]
        while caused < wanted:
            job, delay = jobs[caused % len(jobs)], rng.uniform(0, durations[caused % len(jobs)])
            with tempfile.TemporaryDirectory(dir=root) as folder:
                path = Path(folder, "run.h5")
                struck, promised, waited = break_run(fault, caused, delay, job, path)
                if fault == "writes" and not struck:
                    break
                caused, slowest = caused + struck, max(slowest, waited)
                if fault == "full" and promised == 0 and isinstance(job, TaskJob):
                    promised = None  # A task that fails before it has a model removes its file.
                try:
                    verify(job, path, promised)
                except Exception as error:
                    lost += 1
                    print(f"fault {caused}: {error!r}")
    stopping = f", each stopped within {slowest:.2f} s" if fault == "ctrl-c" else ""
    print(f"{caused} faults, {lost} runs lost{stopping}")
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
