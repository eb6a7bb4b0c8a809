"""Where the live engine looks for the posterior: Student-t distributions, bent along each axis to its shape."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import qmc

from metadid_core.engines.live.modes import Density, Mode
from metadid_core.engines.weights import effective_size, normalised, relative
from metadid_core.model.arrays import Floats

DF = 8
# Where a slice through the mode is measured, in Laplace SDs: finely near it, and far out.
_SLICE = 2 * np.sinh(np.linspace(-3, 3, 41))
# A little density everywhere on the slice, so that a faint far plateau is visited and gets no huge weights.
_FLOOR = 1e-3 * np.exp(-np.abs(_SLICE) / 6)


@dataclass(frozen=True, eq=False)
class Bend:
    """A piecewise linear map from a normal score to one coordinate, which runs straight on past its ends."""

    scores: Floats
    values: Floats

    @classmethod
    def matching(cls, grid: Floats, log_density: Floats) -> "Bend":
        """The map that gives a standard normal this density."""
        density = relative(log_density) + _FLOOR
        mass = np.cumsum(np.sqrt(density[1:] * density[:-1]) * np.diff(grid))
        scores = ndtri(mass[:-1] / mass[-1])
        # Farther out the grid's own end would show.
        first, last = np.searchsorted(scores, [-3.3, 3.3])
        inner = slice(max(first - 1, 0), last + 1)
        return cls(scores[inner], grid[1:-1][inner])

    def __call__(self, score: Floats) -> tuple[Floats, Floats]:
        """The coordinate, and the map's slope there."""
        piece = np.searchsorted(self.scores[1:-1], score)
        slope = (np.diff(self.values) / np.diff(self.scores))[piece]
        return self.values[piece] + slope * (score - self.scores[piece]), slope


@dataclass(frozen=True, eq=False)
class Proposal:
    """A Student-t over scores, which `bends` turn into the leading coordinates. The rest are their own scores."""

    center: Floats
    scale: Floats
    bends: tuple[Bend, ...] = ()

    @classmethod
    def around(cls, mode: Mode, density: Density, dimension: int) -> "Proposal":
        """Shaped like this peak of the leading coordinates. The rest are standard normal by design."""
        size, sds = len(mode.center), np.sqrt(np.diag(mode.covariance))
        # Slice along each axis, and along the ridge that the other coordinates follow as it moves.
        directions = np.stack([np.diag(sds), mode.covariance / sds], axis=1)
        points = mode.center[:, None] + (directions[..., None] * _SLICE).reshape(size, -1)
        slices = density(points).reshape(2, size, -1).max(axis=0)
        bends = tuple(Bend.matching(mode.center[i] + sds[i] * _SLICE, slices[i]) for i in range(size))
        scale = np.eye(dimension)
        scale[:size, :size] = mode.covariance / np.outer(sds, sds)
        return cls(np.zeros(dimension), scale, bends)

    def sample(self, count: int, seed: int) -> Floats:
        """(D, N). Sobol points, which repeat from fit to fit, so a slider moves the result without jitter."""
        points = self.center[:, None] + np.linalg.cholesky(self.scale) @ _standard(
            len(self.center), count, seed
        )
        for i, bend in enumerate(self.bends):
            points[i], _ = bend(points[i])
        return points

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant that all proposals of one dimension share."""
        scores, log_slope = self._scores(points)
        root = np.linalg.cholesky(self.scale)
        distances = ((np.linalg.inv(root) @ (scores - self.center[:, None])) ** 2).sum(axis=0)
        return np.asarray(
            log_slope - np.log(np.diag(root)).sum() - (DF + len(root)) / 2 * np.log1p(distances / DF)
        )

    def refitted(self, points: Floats, log_weights: Floats) -> "Proposal":
        """With the weighted points' mean and covariance, as far as their effective number can be trusted."""
        for power in 0.5 ** np.arange(20):  # flatten the weights until no few points could collapse the fit
            if (size := effective_size(weights := normalised(power * log_weights))) > 20:
                break
        scores, _ = self._scores(points)
        center = scores @ weights
        deviations, trust = scores - center[:, None], size / (size + len(center) ** 2 / 2)
        return replace(
            self,
            center=center,
            scale=trust * (deviations * weights) @ deviations.T + (1 - trust) * self.scale,
        )

    def _scores(self, points: Floats) -> tuple[Floats, Floats]:
        scores, log_slope = points.copy(), np.zeros(points.shape[1])
        for i, bend in enumerate(self.bends):
            scores[i], slope = Bend(bend.values, bend.scores)(points[i])
            log_slope += np.log(slope)
        return scores, log_slope


def patches(points: Floats, log_weights: Floats, count: int) -> list[Proposal]:
    """Proposals at the heaviest points, which mark where the posterior has been looked at too little.

    Each takes its shape from its neighbours. This is Raftery and Bao's incremental mixture importance sampling.
    """
    weights = normalised(log_weights)
    shares = (weights + 1 / len(weights)) / 2
    whitened = np.linalg.solve(
        np.linalg.cholesky(np.cov(points, aweights=normalised(log_weights / 4))), points
    )
    found, neighbours = [], 20 * len(points)
    for _ in range(count):
        heaviest = weights.argmax()
        near = np.argpartition(((whitened - whitened[:, [heaviest]]) ** 2).sum(axis=0), neighbours)[
            :neighbours
        ]
        deviations, own = points[:, near] - points[:, [heaviest]], np.sqrt(shares[near])
        found.append(Proposal(points[:, heaviest], (deviations * own / own.sum()) @ deviations.T))
        weights[near] = 0
    return found


@lru_cache(maxsize=64)
def _standard(dimension: int, count: int, seed: int) -> Floats:
    uniform = qmc.Sobol(dimension + 1, rng=seed).random_base2((count - 1).bit_length())[:count].T + 2.0**-31
    return ndtri(uniform[1:]) * np.sqrt(DF / chdtri(DF, uniform[0]))
