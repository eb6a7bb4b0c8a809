"""Where the live engine looks for the posterior: Student-t distributions, bent along each axis to its shape."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import qmc

from metadid_core.engines.live.modes import Density, Mode
from metadid_core.engines.weights import effective_size, normalised, relative
from metadid_core.model.arrays import Floats
from metadid_core.model.triangles import dot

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
        """The coordinate, and the log of the map's slope there."""
        piece = np.searchsorted(self.scores[1:-1], score)
        slope = self._slopes[piece]
        return self.values[piece] + slope * (score - self.scores[piece]), np.log(slope)

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.values) / np.diff(self.scores)


class Scored(NamedTuple):
    points: Floats  # (D, N)
    scores: Floats  # (D, N)
    log_slope: Floats  # (N,): of the map from the scores to the points


@dataclass(frozen=True)
class Warp:
    """From scores to points. The leading coordinates are bent, and the rest are their own scores."""

    bends: tuple[Bend, ...] = ()

    def at(self, scores: Floats) -> Scored:
        points, log_slope = scores.copy(), np.zeros(scores.shape[1])
        for i, bend in enumerate(self.bends):
            points[i], own = bend(scores[i])
            log_slope += own
        return Scored(points, scores, log_slope)

    def scoring(self, points: Floats) -> Scored:
        back = self._inverse.at(points)
        return Scored(points, back.points, -back.log_slope)

    @cached_property
    def _inverse(self) -> "Warp":
        return Warp(tuple(Bend(bend.values, bend.scores) for bend in self.bends))


@dataclass(frozen=True, eq=False)
class Proposal:
    """A Student-t over scores, which `warp` turns into points."""

    center: Floats
    scale: Floats
    warp: Warp = Warp()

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
        return cls(np.zeros(dimension), scale, Warp(bends))

    def sample(self, count: int, seed: int) -> Scored:
        """Sobol points, which repeat from fit to fit, so a slider moves the result without jitter."""
        return self.warp.at(self.center[:, None] + self._root @ _standard(len(self.center), count, seed))

    def log_density(self, scored: Scored) -> Floats:
        """Up to a constant that all proposals of one dimension share."""
        standard = self._whitening @ (scored.scores - self.center[:, None])
        fall = (DF + len(standard)) / 2 * np.log1p(dot(standard, standard) / DF)
        return np.asarray(np.log(self._whitening.diagonal()).sum() - fall - scored.log_slope)

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.scale)

    @cached_property
    def _whitening(self) -> Floats:
        return np.linalg.inv(self._root)

    def refitted(self, scores: Floats, log_weights: Floats) -> "Proposal":
        """With the weighted scores' mean and covariance, as far as their effective number can be trusted."""
        for power in 0.5 ** np.arange(20):  # flatten the weights until no few points could collapse the fit
            if (size := effective_size(weights := normalised(power * log_weights))) > 20:
                break
        center = scores @ weights
        deviations, trust = scores - center[:, None], size / (size + len(center) ** 2 / 2)
        return replace(
            self,
            center=center,
            scale=trust * (deviations * weights) @ deviations.T + (1 - trust) * self.scale,
        )


def patches(points: Floats, log_weights: Floats, count: int) -> list[Proposal]:
    """Proposals at the heaviest points, which mark where the posterior has been looked at too little.

    Each takes its shape from its neighbours. This is Raftery and Bao's incremental mixture importance sampling.
    """
    weights = normalised(log_weights)
    shares = (weights + 1 / len(weights)) / 2
    whitened = np.linalg.solve(
        np.linalg.cholesky(np.cov(points, aweights=normalised(log_weights / 4))), points
    )
    found, neighbours = [], min(20 * len(points), len(weights) - 1)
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
