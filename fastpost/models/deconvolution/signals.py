"""The solver for signals: each tile is solved exactly, and the tiles fade into each other."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from ...checks import Array, Floats
from ...noise.likelihood import MARGIN
from ...noise.model import FREQUENCIES, Noise
from ...parallel import threaded_map
from ...progress import Progress
from ..base import IndependentModel
from ..denoising.model import DenoisedModel
from .components import Edges
from .errors import RootErrors
from .galerkin import Fitted, Galerkin
from .maps import bridged
from .positivity import DrawnModel, projected_draws
from .solver import LEAST_NOISE, Solution, Solver, Units, typical_functions
from .tiles import Tile, problem_of

# The noise's correlation is followed over so many lags.
CORRELATED_LAGS = 128
# This share of correlated noise is taken to be white, so as not to trust its stopband too far.
WHITE_SHARE = 0.01
# A sharp edge has one or two degrees of freedom within so many samples.
EDGE_REACH = 3


class _Piece(NamedTuple):
    """A tile's problem in its own units. Its data's log density is `log_scale` above the user's."""

    galerkin: Galerkin
    units: Units
    log_scale: float
    whiten: Callable[[Floats], Floats]


class _State(NamedTuple):
    """The first estimate that the tiles were given, and each one's units and fit."""

    estimate: Floats
    units: list[Units]
    fits: list[Fitted]

    @property
    def edge_freedom(self) -> float:
        return sum(fit.edge_freedom for fit in self.fits)


@dataclass(frozen=True)
class SignalSolver(Solver):
    tiles: list[Tile]
    edges: Edges = "any"

    def solve(self, y: Floats, noise: Noise, known: bool, earlier: Solution | None) -> Solution:
        estimate = self.operator.first_estimate(y) if earlier is None else earlier.mean

        def fit(index: int) -> tuple[Units, Fitted]:
            units = earlier and earlier.state.units[index]
            piece = self._piece(self.tiles[index], y, noise, known, estimate, units)
            fitted = piece.galerkin.fit(
                earlier and earlier.state.fits[index].learnt._replace(factor=1.0)
            )
            bar.advance()
            return piece.units, fitted._replace(log_evidence=fitted.log_evidence + piece.log_scale)

        with Progress("learning the prior", len(self.tiles)) as bar:
            units, fits = zip(*threaded_map(fit, range(len(self.tiles)), self.threads), strict=True)
        parts = zip(self.tiles, units, fits, strict=True)
        mean = self._joined([u.offset + u.unit * t.at_columns(f.mean) for t, u, f in parts])
        seen = np.array([np.sum(~np.isnan(y.flat[tile.rows])) for tile in self.tiles])
        once = np.sum(~np.isnan(y)) / seen.sum()  # Overlaps count twice.
        return Solution(
            mean,
            self.operator.apply(mean).reshape(y.shape),
            self._factor(np.array([fit.learnt.factor for fit in fits]), seen, y.size),
            once * sum(fit.freedom for fit in fits),
            once * sum(fit.log_evidence for fit in fits),
            _State(estimate, list(units), list(fits)),
        )

    def posterior(
        self, y: Floats, noise: Noise, solution: Solution, rho: float
    ) -> tuple[IndependentModel, Floats]:
        estimate, all_units, fits = solution.state

        def moments(index: int) -> tuple[Floats, Floats]:
            units = all_units[index]
            galerkin = self._piece(self.tiles[index], y, noise, True, estimate, units).galerkin
            mean, root = galerkin.posterior(fits[index], rho**-0.5)
            if galerkin.floor is not None:
                gram = galerkin.gram * rho / fits[index].learnt.factor ** 2
                root = projected_draws(mean - galerkin.floor, root, gram)
                mean = root.mean(axis=1) + galerkin.floor
            bar.advance()
            at_columns = self.tiles[index].at_columns
            return units.offset + units.unit * at_columns(mean), at_columns(root)

        with Progress("finding the band", len(self.tiles)) as bar:
            means, roots = zip(*threaded_map(moments, range(len(fits)), self.threads), strict=True)
        (shown,), unit = self.operator.shown, max(units.unit for units in all_units)
        if self.nonnegative:
            draws = self._joined([u.unit * root for u, root in zip(all_units, roots, strict=True)])
            return DrawnModel(np.ascontiguousarray(draws[shown].T)), draws.mean(axis=1)
        mean, pieces = self._joined(list(means)), []
        for tile, units, root in zip(self.tiles, all_units, roots, strict=True):
            kept = (tile.weights > 0) & (tile.columns >= shown.start) & (tile.columns < shown.stop)
            faded = units.unit / unit * np.sqrt(tile.weights[kept, None]) * root[kept]
            pieces.append((tile.columns[kept] - shown.start, faded.astype(np.float32, "C")))
        errors = RootErrors(mean[shown].shape, tuple(pieces))
        return DenoisedModel(mean[shown], unit * np.sqrt(errors.variance), unit, (errors,)), mean

    def edge_information(
        self,
        y: Floats,
        noise: Noise,
        solution: Solution,
        slopes: Callable[[Floats], Floats],
        spare: int = 0,
    ) -> tuple[int, Floats, Floats]:
        """The number of sharp edges, and their score and information for the operator's errors.

        `slopes` gives, in rows, how each error changes the data of a function. No edge is taken to
        lie exactly between two samples. The `spare` highest edges are left out.
        """
        estimate, all_units, fits = solution.state
        parts = zip(self.tiles, all_units, fits, strict=True)
        jumps, shares = self._joined([t.at_columns(f.jumps.T * [u.unit, 1]) for t, u, f in parts]).T
        near = np.convolve(shares, np.ones(2 * EDGE_REACH + 1), "same")
        sizes = sliding_window_view(np.pad(abs(jumps), EDGE_REACH), 2 * EDGE_REACH + 1)
        found = (sizes.argmax(axis=1) == EDGE_REACH) & (near > 0.8) & (near < 2.2)
        places = np.intersect1d(np.flatnonzero(found), np.arange(found.size)[self.operator.shown])
        places = places[np.argsort(-abs(jumps[places]))][spare:]
        kept = np.convolve(
            np.isin(np.arange(found.size), places), np.ones(2 * EDGE_REACH + 1), "same"
        )
        changes = slopes(np.cumsum(jumps * (kept > 0))).reshape(-1, y.size).T
        score, information = np.zeros(changes.shape[1]), np.zeros((changes.shape[1],) * 2)
        for tile, units, fitted in zip(self.tiles, all_units, fits, strict=True):
            piece = self._piece(tile, y, noise, True, estimate, units)
            galerkin, factor = piece.galerkin, fitted.learnt.factor
            shifts = np.equal.outer(tile.columns, places) * 1.0
            shifts += np.equal.outer(tile.columns, places - 1)
            shifts = shifts if tile.knots is None else tile.knots.T @ shifts
            root = galerkin.posterior(fitted._replace(undetected=0 * fitted.undetected), 1)[1]
            own = piece.whiten(changes[tile.rows])
            residuals = galerkin.data - galerkin.matrix @ fitted.mean
            both = np.column_stack([own, galerkin.matrix @ shifts]) / factor
            absorbed = root.T @ (galerkin.matrix.T @ both) / factor
            products, pulls = both.T @ both - absorbed.T @ absorbed, both.T @ residuals / factor
            count = own.shape[1]
            loose = np.linalg.pinv(products[count:, count:], hermitian=True, rtol=1e-9)
            taken = products[:count, count:] @ loose
            score += pulls[:count] - taken @ pulls[count:]
            information += products[:count, :count] - taken @ products[count:, :count]
        once = y.size / sum(tile.rows.size for tile in self.tiles)
        values, vectors = np.linalg.eigh(once * information)
        return places.size, once * score, vectors * np.maximum(values, 0) @ vectors.T

    def _factor(self, factors: Floats, counts: Array, size: int) -> Floats | float:
        """One for all the tiles, unless theirs differ by more than chance explains."""
        pooled = math.sqrt(np.average(factors**2, weights=counts))
        if np.max(counts * np.log(factors / pooled) ** 2) < math.log(len(factors)) + 2 * MARGIN:
            return pooled
        each = np.full(size, pooled)
        for tile, factor in zip(self.tiles, factors, strict=True):
            each[tile.rows] = factor
        return each

    def _joined(self, parts: list[Floats]) -> Floats:
        """On the whole domain. Beyond the outermost columns, f goes on as it is there."""
        total = np.zeros((*self.operator.domain, *parts[0].shape[1:]))
        for tile, part in zip(self.tiles, parts, strict=True):
            np.add.at(total, tile.columns, (tile.weights * part.T).T)
        used = np.concatenate([tile.columns for tile in self.tiles])
        return total.take(np.arange(len(total)).clip(used.min(), used.max()), axis=0)

    def _piece(
        self,
        tile: Tile,
        y: Floats,
        noise: Noise,
        known: bool,
        estimate: Floats,
        units: Units | None,
    ) -> _Piece:
        matrix, outside = problem_of(tile, self.operator, estimate)
        data, sd = y.ravel()[tile.rows] - outside, noise.sd.ravel()[tile.rows]
        places = np.flatnonzero(~np.isnan(data))
        if not places.size:  # A tile within a gap gets one vague datum, the level on either side.
            places = np.array([data.size // 2])
            data = bridged(y).ravel()[tile.rows] - outside
            sd = np.full(data.size, np.nanstd(y))
        matrix, data, sd = matrix[places], data[places], sd[places]
        matrix = matrix if tile.knots is None else matrix @ tile.knots
        flat = matrix @ np.ones(matrix.shape[1])
        if units is None:
            typical = (matrix @ typical_functions(matrix.shape[1:]).T).T
            units = Units.of(data, flat, typical, float(np.median(sd)))
        least = LEAST_NOISE * units.variation
        sd = np.maximum(sd, least)
        root = None if noise.spectra is None else _banded_root(places, _correlations(noise))

        def whiten(rows: Any) -> Any:
            rows = sparse.diags_array(1 / sd) @ rows
            if root is None:
                return rows
            dense = rows.toarray() if sparse.issparse(rows) else rows.reshape(len(rows), -1)
            return linalg.lapack.dtbtrs(root, dense, uplo="L")[0].reshape(rows.shape)

        problem = whiten(matrix) * units.unit, whiten(data - units.offset * flat)
        log_scale = -np.log(sd if root is None else sd * root[0]).sum()
        floor = -units.offset / units.unit if self.nonnegative else None
        least_factor = None if known or places.size < 4 else least / np.median(sd)
        galerkin = Galerkin(*problem, least_factor, floor, self.edges)
        return _Piece(galerkin, units, log_scale, lambda rows: whiten(rows[places]))


def _banded_root(places: Array, correlations: Floats) -> Floats:
    """The Cholesky factor of the noise's correlations at these places, as LAPACK packs it."""
    bands = np.zeros((min(places.size, correlations.size), places.size))
    for lag, band in enumerate(bands):
        gaps = places[lag:] - places[: places.size - lag]
        band[: gaps.size] = np.append(correlations, 0)[np.minimum(gaps, correlations.size)]
    return np.asarray(linalg.cholesky_banded(bands, lower=True))


def _correlations(noise: Noise) -> Floats:
    """Under Bohman's taper, which keeps them positive definite."""
    lags = np.arange(CORRELATED_LAGS)
    powers = noise.spectrum(FREQUENCIES) / FREQUENCIES.size
    u = lags / lags.size
    taper = (1 - u) * np.cos(np.pi * u) + np.sin(np.pi * u) / np.pi
    found = taper * (np.cos(2 * np.pi * np.outer(lags, FREQUENCIES)) @ powers)
    return np.asarray(found + WHITE_SHARE * (lags == 0))
