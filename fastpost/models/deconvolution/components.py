"""A signal's prior covariance: a sum of components, each with a variance of its own.

Smooth ones are Matern covariances, down to white, over the whole signal. Sparse ones are tones,
wave packets, bumps and edges, at every place. Each is a window times a function of the lag.
"""

import functools
import itertools
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from ...checks import Array, Floats
from ...kernels.deconvolution import lags

# The sds, in samples, of the Gaussian windows. Wider features are left to the smooth components.
PACKET_WIDTHS, BUMP_WIDTHS, EDGE_WIDTHS = (8, 32), (0, 1.2, 2.4, 4.8, 9.6, 19), (0, 1.2, 2.4, 4.8)
# A window is cut off at this many sds, where it has fallen to 4e-6.
WINDOW_SDS = 5
# Bumps half an sd apart are nearly one function, so they share their variances by this filter.
POOLING = np.array([1, 4, 6, 4, 1]) / 16

# Which edges there are. "steps" are sharp too, and start as a random walk, since under a wide blur
# they would be slow to take over from the smooth components.
Edges = Literal["any", "sharp", "steps"]


class Family(NamedTuple):
    """A component for each start and each profile. An edge is the running sum of a bump."""

    kind: str
    width: float
    window: Floats
    starts: Array
    profiles: Floats

    @property
    def size(self) -> int:
        return self.starts.size * len(self.profiles)

    def folded(self, sums: Floats) -> Floats:
        """Each component's inner product, from each frame's sums over lags of one sign."""
        return np.ravel(2 * sums @ self.profiles.T - sums[:, :1])


class Components:
    """Those of a signal of this size. Matrices are held in their upper triangles."""

    def __init__(self, size: int, edges: Edges) -> None:
        self.size, self.families = size, _families(size, edges == "any")
        sizes = [family.size for family in self.families]
        self.spans = [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *sizes]))]
        kinds = np.repeat([family.kind for family in self.families], sizes)
        self.smooth, self.edges = kinds == "smooth", kinds == "edge"
        #: The white one starts small, since it is slow to give up what belongs to the noise.
        self.first_variances = self.smooth / self.smooth.sum()
        self.first_variances[sizes[0] - 1] /= 100
        self.sharp_edges = self.edges & np.repeat([f.width == 0 for f in self.families], sizes)

        if edges == "steps":  # A walk with steps of variance 6 / size has a variance of 1.
            self.first_variances = self.first_variances / 100 + self.sharp_edges * 6 / size

        def filtered(taps: list[Floats]) -> sparse.csr_array:
            return sparse.block_diag(list(map(_filter, taps, sizes)), "csr")

        pooled = [f.kind in ("bump", "edge") and f.width > 0 for f in self.families]
        self.pooling = filtered([POOLING if own else np.ones(1) for own in pooled])
        #: Sums over the neighbours that could stand in for each. A wave has two phases.
        self.neighbours = filtered([np.ones(5) / (1 + (f.kind == "wave")) for f in self.families])
        #: Takes each tone's variance to its octave.
        tones = self.spans[1].start + np.arange(size)
        pairs = np.full(size, 0.5), (tones, tones[0] + np.arange(size) // 2)
        self.octaves = sparse.csr_array(pairs, self.pooling.shape)
        #: Roughness is measured by differences of this order: slopes if smooth, and else bends.
        self.orders = np.where(self.smooth, 1, 2)
        rows = [_differences(size, order) for order in (1, 2)]
        self.roughness = np.choose(self.orders - 1, [abs(self.traces(r.toarray())) for r in rows])

    def by_kind(self, table: dict[str, float]) -> Floats:
        """Each component's entry."""
        return np.repeat([table[f.kind] for f in self.families], [f.size for f in self.families])

    def covariance(self, variances: Floats) -> Floats:
        matrix = np.zeros((self.size, self.size))
        for edges in True, False:
            for family, span in zip(self.families, self.spans, strict=True):
                if (family.kind == "edge") == edges and variances[span].any():
                    profiles = variances[span].reshape(family.starts.size, -1) @ family.profiles
                    lags.add_frames(matrix, family.window, family.starts, profiles)
            if edges:
                lags.integrate(matrix)
        return matrix

    def traces(self, matrix: Floats) -> Floats:
        """The trace of each component times the matrix, which is overwritten."""
        found = []
        for edges, families in itertools.groupby(self.families, lambda f: f.kind == "edge"):
            if edges:
                lags.integrate_back(matrix)
            found += [f.folded(lags.lag_sums(matrix, f.window, f.starts)) for f in families]
        return np.concatenate(found)

    def energies(self, vector: Floats) -> Floats:
        """Each component's quadratic form."""
        later = vector[::-1].cumsum()[::-1].copy()
        found = [
            f.folded(lags.lag_products(later if f.kind == "edge" else vector, f.window, f.starts))
            for f in self.families
        ]
        return np.maximum(np.concatenate(found), 0)


components_of = functools.lru_cache(maxsize=4)(Components)


def _families(size: int, soft_edges: bool) -> list[Family]:
    """The edges come last."""
    lag, whole, start = np.arange(size), np.ones(size), np.zeros(1, np.int64)
    # A Gaussian covariance has a sharp cut-off in frequency, so its lengths must lie closer.
    rough, smooth = (
        lag / size * 2 ** np.arange(-1, np.log2(size) - spare, step)[:, None]
        for spare, step in ((1, 2), (0, 0.5))
    )
    materns = np.exp(-rough), (1 + 3**0.5 * rough) * np.exp(-(3**0.5) * rough), _bell(smooth)
    families = [
        Family("smooth", size, whole, start, np.vstack([*materns, lag == 0])),
        Family("wave", size, whole, start, np.cos(np.outer(lag + 0.5, lag * (np.pi / size)))),
    ]
    edge_widths = EDGE_WIDTHS if soft_edges else (0,)
    for kind, widths in ("wave", PACKET_WIDTHS), ("bump", BUMP_WIDTHS), ("edge", edge_widths):
        for width in (width for width in widths if 8 * width <= size):
            reach = int(WINDOW_SDS * width)
            window = _bell(np.arange(-reach, reach + 1) / (width or 1))
            profiles = np.ones((1, window.size))
            centres = np.arange(0, size, max(int(width / 2), 1))
            if kind == "wave":
                turns = np.pi * np.arange(1, 2 * width) / (2 * width)
                profiles = np.cos(np.outer(turns, np.arange(window.size)))
                centres = np.arange(0, size + int(width), 2 * int(width))
            window = window / window.sum() if kind == "edge" else window
            families.append(Family(kind, width, window, centres - reach, profiles))
    return families


def _bell(u: Floats) -> Floats:
    """It stops short of subnormal numbers, which are slow."""
    return np.where(abs(u) < 10, np.exp(-np.minimum(u * u, 100) / 2), 0)


def _filter(taps: Floats, size: int) -> sparse.dia_array:
    offsets = np.arange(taps.size) - taps.size // 2
    return sparse.dia_array((np.outer(taps, np.ones(size)), offsets), (size, size))


def _differences(size: int, order: int) -> sparse.csr_array:
    """The matrix of the sum of squared differences."""
    rows = sparse.eye_array(size, format="csr")
    for _ in range(min(order, size - 1)):
        rows = rows[1:] - rows[:-1]
    return rows.T @ rows
