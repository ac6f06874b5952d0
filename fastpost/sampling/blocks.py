"""The sampling loop: blocks of sweeps between checkpoints, cut into pieces for threads."""

import functools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from ..checks import Floats
from ..models.base import ACCEPTANCE
from ..parallel import threaded_map
from ..progress import Progress
from ..store.base import Position, Store
from .strand import Piece, Strand, advance_copy

# A kill loses at most a block, and Ctrl-C waits for at most a piece. Neither size affects draws.
BLOCK_SECONDS, PIECE_SECONDS = 1.0, 0.1
# Saving takes at most this share of the time, so a vast state makes blocks longer.
CHECKPOINT_SHARE = 0.1
# These bound the memory that a piece and a block need.
PIECE_VALUES, BLOCK_DRAWS = 2**19, 2**20
# Adding and removing this rounds a rate so that sums are exact, whatever their order.
GRAIN = 2.0
# The first piece is one sweep. Later pieces and blocks are at most this many times the longest
# piece so far, since a few sweeps say little about the pace.
MOST_GROWTH = 12


@dataclass(eq=False)
class Loop:
    """Advances all strands of a run into a store."""

    strands: Sequence[Strand]
    store: Store
    position: Position
    shortest_block: int
    threads: int
    executor: Executor | None
    _position_lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._draw_size = sum(strand.size for strand in self.strands[:: self.store.plan.chains])
        self._seconds_per_value, self._longest_piece = PIECE_SECONDS / self.strands[0].size, 1

    def run(self) -> None:
        """Sample until the store's plan is done."""
        plan, workers = self.store.plan, min(self.threads, len(self.strands))
        size, queue = self._draw_size * plan.chains, self._in_order_of_work(workers)
        seconds = BLOCK_SECONDS
        with Progress("sampling", plan.sweeps * size, self.position.sweeps * size) as bar:
            while self.position.sweeps < plan.sweeps:
                block = self._next_block(seconds * workers / (self._seconds_per_value * size))
                rows = plan.rows(block)
                rates = np.zeros((plan.chains, rows.stop - rows.start))
                advance = functools.partial(self._advance, block=block, rates=rates, bar=bar)
                threaded_map(advance, queue, workers)
                for chain in range(plan.chains) if plan.kept and rates.size else ():
                    self.store.write(ACCEPTANCE, chain, rows, slice(0, 1), rates[chain])
                self.position.sweeps, began = block.stop, time.perf_counter()
                self.store.checkpoint(self.position, self.strands)
                seconds = max(BLOCK_SECONDS, (time.perf_counter() - began) / CHECKPOINT_SHARE)

    def _in_order_of_work(self, workers: int) -> list[Strand]:
        """Threads that run together take different parts and different chains.

        Then none repeats another's set-up of a part, nor waits on the same page of memory.
        """
        chains = self.store.plan.chains

        def turn(index: int) -> tuple[int, int, int]:
            part, chain = divmod(index, chains)
            return part // workers, (chain - part) % chains, part

        return [self.strands[index] for index in sorted(range(len(self.strands)), key=turn)]

    def _cautious(self, sweeps: float) -> int:
        return max(min(int(sweeps), MOST_GROWTH * self._longest_piece), 1)

    def _next_block(self, affordable: float) -> range:
        plan, done = self.store.plan, self.position.sweeps
        length = BLOCK_DRAWS * plan.thin
        if self.store.durable:
            length = min(max(self._cautious(affordable), self.shortest_block), length)
        # A short remainder joins this block.
        return range(done, done + length if done + 1.5 * length < plan.sweeps else plan.sweeps)

    def _advance(self, strand: Strand, block: range, rates: Floats, bar: Progress) -> None:
        """Take a strand through a block, adding its share to the draws' acceptance `rates`."""
        plan, share = self.store.plan, strand.size / self._draw_size
        done, rates_left = block.start, rates[strand.chain]
        while done < block.stop:
            values = min(PIECE_SECONDS / self._seconds_per_value, PIECE_VALUES)
            end = min(block.stop, plan.warmup) if done < plan.warmup else block.stop
            piece = range(done, min(done + self._cautious(values / strand.size), end))
            rows = plan.rows(piece)
            places = {
                name: (strand.chain, rows, own.columns) for name, own in strand.stored.items()
            }
            draws, accepted, seconds = self._sample(strand, piece, places)
            self._seconds_per_value = seconds / (len(piece) * strand.size)
            self._longest_piece = max(self._longest_piece, len(piece))
            own_rates = draws.pop(ACCEPTANCE) * share + GRAIN - GRAIN
            with self._position_lock:
                self.position.accepted[strand.chain] += accepted * share
                rates_left[: len(own_rates)] += own_rates
            for name, stored in draws.items() if len(own_rates) else ():
                self.store.write(name, *places[name], stored)
            done, rates_left = piece.stop, rates_left[len(own_rates) :]
            bar.advance(len(piece) * strand.size)

    def _sample(
        self, strand: Strand, piece: range, places: dict[str, tuple[int, slice, slice]]
    ) -> Piece:
        plan = self.store.plan
        if self.executor is not None:
            task = functools.partial(advance_copy, strand, piece, plan.warmup, plan.thin)
            (strand.state, strand.rng, strand.moments), result = self.executor.submit(task).result()
            return result
        direct = plan.thin == 1 and piece.start >= plan.warmup
        whole = [name for name in places if direct and plan.kept[name] is None]
        views = {name: self.store.view(name, *places[name]) for name in whole}
        given = {name: view for name, view in views.items() if view is not None}
        return strand.advance(piece, plan.warmup, plan.thin, given)
