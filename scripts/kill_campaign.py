"""Break runs in many ways, and check that each opens, loses at most a block, and resumes exactly.

    python scripts/kill_campaign.py random 500   # SIGKILL at random moments
    python scripts/kill_campaign.py writes       # SIGKILL halfway through each write in turn
    python scripts/kill_campaign.py full 50      # the disk takes no more at random moments
    python scripts/kill_campaign.py ctrl-c 20    # SIGINT at random moments

Each run also extends itself once, so that moving to a larger file gets broken too. POSIX only.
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
from pathlib import Path

import h5py
import numpy as np

import fastpost as fp
from fastpost.sampling import blocks
from fastpost.store.writer import FileStore

blocks.BLOCK_SECONDS, blocks.CHECKPOINT_SHARE = 0, np.inf  # Blocks as short as the model allows.


def start(path: Path | None, model: fp.SequenceModel, draws: int) -> fp.Run:
    return fp.sample(model, draws, chains=2, warmup=300, thin=2, out=path, seed=1)


def victim(path: Path, model: fp.SequenceModel, draws: int, reports: int) -> None:
    """Sample and extend, reporting the draws that each checkpoint has saved."""
    save = FileStore.checkpoint

    def save_and_report(store, tally, strands):
        save(store, tally, strands)
        os.write(reports, f"{store.plan.draws_after(tally.sweeps)} ".encode())

    FileStore.checkpoint = save_and_report
    start(path, model, draws // 2)
    fp.resume(path, draws)


def die_in_write(number: int) -> None:
    """Route HDF5's own writes through Python, and die halfway through the one with this number."""
    count, open_file = itertools.count(), h5py.File

    class Doomed(io.FileIO):
        def write(self, content):
            if next(count) == number:
                super().write(bytes(content)[: len(content) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            return super().write(content)

    def open_doomed(path, mode, **options):
        if mode == "r":
            return open_file(path, mode, **options)
        return open_file(Doomed(path, {"w": "w+", "r+": "r+"}[mode]), mode, rdcc_nbytes=0)

    h5py.File = open_doomed


def fill_disk_after(seconds: float) -> None:
    """Make the system refuse every later write to a file."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    threading.Timer(seconds, resource.setrlimit, (resource.RLIMIT_FSIZE, (0, 0))).start()


def break_run(fault: str, number: int, delay: float, *run) -> tuple[bool, int | None, float]:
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
            victim(*run, sink)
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


def verify(path: Path, promised: int | None, truth: fp.Run) -> None:
    """Raise unless the file holds the true draws promised, and resumes to the rest."""
    try:
        left = fp.load(path)
    except FileNotFoundError:
        assert promised is None, "the file is gone"
        resumed = start(path, truth.model, truth.draws)
    else:
        assert left.draws >= (promised or 0), "saved draws were lost"
        assert np.array_equal(left["f"], truth["f"][:, : left.draws]), "wrong draws were shown"
        resumed = fp.resume(path, truth.draws, threads=1)
    for name in truth:
        assert np.array_equal(resumed[name], truth[name]), f"the resumed {name} differs"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("fault", choices=["random", "writes", "full", "ctrl-c"])
    parser.add_argument("faults", type=int, nargs="?", default=10**6, help="how many to cause")
    fault, wanted = vars(parser.parse_args()).values()
    rng = np.random.default_rng(0)
    size, draws = (256, 130) if fault == "writes" else (300, 2000)
    prior = fp.SeriesPrior(fp.Student(3), fp.Polynomial(2))
    model = fp.SequenceModel(rng.normal(size=size), 9, prior)
    truth, caused, lost, slowest = start(None, model, draws), 0, 0, 0.0
    with tempfile.TemporaryDirectory() as root:
        start(Path(root, "warm.h5"), model, draws)
        duration = break_run("none", 0, 0, Path(root, "timed.h5"), model, draws)[2]
        while caused < wanted:
            with tempfile.TemporaryDirectory(dir=root) as folder:
                path, delay = Path(folder, "run.h5"), rng.uniform(0, duration)
                struck, promised, waited = break_run(fault, caused, delay, path, model, draws)
                if fault == "writes" and not struck:
                    break
                caused, slowest = caused + struck, max(slowest, waited)
                try:
                    verify(path, promised, truth)
                except Exception as error:
                    lost += 1
                    print(f"fault {caused}: {error!r}")
    stopping = f", each stopped within {slowest:.2f} s" if fault == "ctrl-c" else ""
    print(f"{caused} faults, {lost} runs lost{stopping}")
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
