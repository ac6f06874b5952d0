"""The sampling loop: blocks of sweeps between checkpoints, cut into pieces for threads."""

import functools
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from .checks import Floats
from .models.base import ACCEPTANCE, Draws
from .progress import Progress
from .store.base import Store, Tally
from .strand import Strand, advance_copy

# A kill loses at most a block, and Ctrl-C waits for at most a piece. Neither size affects draws.
BLOCK_SECONDS, PIECE_SECONDS = 1.0, 0.1
# Saving takes at most this share of the time, so a vast state makes blocks longer.
CHECKPOINT_SHARE = 0.1
# These bound the memory that a piece and a block need.
PIECE_VALUES, BLOCK_DRAWS = 2**20, 2**20
# Adding and removing this rounds a rate so that sums are exact, whatever their order.
GRAIN = 2.0
# Until a piece has been timed, assume a slow sampler.
CAUTIOUS_SECONDS_PER_VALUE = 4e-6


@dataclass(eq=False)
class Loop:
    """Advances all strands of a run into a store."""

    strands: Sequence[Strand]
    store: Store
    tally: Tally
    shortest_block: int
    threads: int
    executor: Executor | None
    _seconds_per_value: float = CAUTIOUS_SECONDS_PER_VALUE
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self, show_progress: bool | None) -> None:
        """Sample until the store's plan is done."""
        plan, size = self.store.plan, sum(strand.size for strand in self.strands)
        workers = min(self.threads, len(self.strands))
        bar = Progress("sampling", plan.sweeps * size, show_progress, self.tally.sweeps * size)
        seconds, queue = BLOCK_SECONDS, self._in_order_of_work(workers)
        with bar, ThreadPoolExecutor(workers) as pool:
            try:
                while (done := self.tally.sweeps) < plan.sweeps:
                    block = self._block(done, seconds * workers / (self._seconds_per_value * size))
                    advance = functools.partial(self._advance, block=block, bar=bar)
                    results = (pool.map if workers > 1 else map)(advance, queue)
                    self._gather(block, zip(queue, results, strict=True))
                    began = time.perf_counter()
                    self.store.checkpoint(self.tally, self.strands)
                    seconds = max(BLOCK_SECONDS, (time.perf_counter() - began) / CHECKPOINT_SHARE)
            except BaseException:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _in_order_of_work(self, workers: int) -> list[Strand]:
        """Threads that run together take different parts and different chains.

        Then none repeats another's set-up of a part, nor waits on the same page of memory.
        """
        chains = self.store.plan.chains

        def turn(position: int) -> tuple[int, int, int]:
            part, chain = divmod(position, chains)
            return part // workers, (chain - part) % chains, part

        return [self.strands[position] for position in sorted(range(len(self.strands)), key=turn)]

    def _block(self, done: int, affordable: float) -> range:
        plan = self.store.plan
        length = BLOCK_DRAWS * plan.thin
        if self.store.durable:
            length = min(max(int(affordable), self.shortest_block), length)
        # A short remainder joins this block.
        return range(done, done + length if done + 1.5 * length < plan.sweeps else plan.sweeps)

    def _gather(self, block: range, results: Iterable[tuple[Strand, tuple[Floats, float]]]) -> None:
        """Wait for the strands, and average their acceptance rates."""
        plan = self.store.plan
        rows = slice(plan.draws_after(block.start), plan.draws_after(block.stop))
        rates = np.zeros((plan.chains, rows.stop - rows.start))
        size = sum(strand.size for strand in self.strands[:: plan.chains])
        for strand, (own_rates, accepted) in results:
            rates[strand.chain] += own_rates * (strand.size / size) + GRAIN - GRAIN
            self.tally.accepted[strand.chain] += accepted * (strand.size / size)
        if plan.kept and rates.size:
            self.store.write(ACCEPTANCE, (slice(None), rows), rates)
        self.tally.sweeps = block.stop

    def _advance(self, strand: Strand, block: range, bar: Progress) -> tuple[Floats, float]:
        """Take a strand through a block; return its draws' acceptance rates and its sweeps' sum."""
        plan = self.store.plan
        rates, accepted, done = [np.empty(0)], 0.0, block.start
        while done < block.stop and not self._stop.is_set():
            values = min(PIECE_SECONDS / self._seconds_per_value, PIECE_VALUES)
            end = min(block.stop, plan.warmup) if done < plan.warmup else block.stop
            piece = range(done, min(done + max(int(values / strand.size), 1), end))
            rows = slice(plan.draws_after(piece.start), plan.draws_after(piece.stop))
            places = {
                name: self.store.place(name, strand.chain, rows, outlet.columns)
                for name, outlet in strand.outlets.items()
            }
            began = time.perf_counter()
            draws, piece_accepted = self._sample(strand, piece, places)
            self._seconds_per_value = (time.perf_counter() - began) / (len(piece) * strand.size)
            if rows.stop > rows.start:
                rates.append(draws.pop(ACCEPTANCE).copy())
                for name, stored in draws.items():
                    self.store.write(name, places[name], stored)
            accepted, done = accepted + piece_accepted, piece.stop
            bar.advance(len(piece) * strand.size)
        return np.concatenate(rates), accepted

    def _sample(
        self, strand: Strand, piece: range, places: dict[str, tuple[object, ...]]
    ) -> tuple[Draws, float]:
        plan = self.store.plan
        if self.executor is not None:
            task = functools.partial(advance_copy, strand, piece, plan.warmup, plan.thin)
            (strand.state, strand.rng, strand.moments), result = self.executor.submit(task).result()
            return result
        direct = plan.thin == 1 and piece.start >= plan.warmup
        whole = [name for name in places if direct and plan.kept[name] is None]
        views = {name: self.store.view(name, places[name]) for name in whole}
        given = {name: view for name, view in views.items() if view is not None}
        return strand.advance(piece, plan.warmup, plan.thin, given)
