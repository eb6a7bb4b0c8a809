"""The live engine's proposal distributions, and the search for the posterior's modes on which they are centred.

A proposal is a multivariate Student-t over *scores*. A transform maps the scores to *points*, so that each axis
takes the shape of the posterior. When studies conflict, there can be a mode for each between-study SD that
could explain the conflict.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import qmc

from metadid_core.engines.psis import effective_size, normalised, relative_weights
from metadid_core.model import Floats, packed_matrices

LogDensity = Callable[[Floats], Floats]
# A mode is ignored if its log mass is this far below the largest.
MAX_LOG_MASS_GAP = 12
# The finite-difference step, and the longest Newton move along any coordinate.
_STEP, _MAX_MOVE = 3e-3, 0.8
# The ascent stops, after one unchecked step, once the predicted gain in log density is less than this.
_MIN_GAIN = 0.25
DF = 8
# The distances from the mode, in Laplace SDs, at which the density is measured. They are densest near the
# mode.
_SLICE = 2 * np.sinh(np.linspace(-3, 3, 41))
# A floor under the measured density, so that a faint, distant plateau is sampled and gets no huge weights.
_FLOOR = 1e-3 * np.exp(-np.abs(_SLICE) / 6)


@dataclass(frozen=True, eq=False)
class Mode:
    """A local maximum of the posterior, with its Laplace approximation."""

    center: Floats
    covariance: Floats  # the inverse curvature
    log_mass: float

    def distances(self, points: Floats) -> Floats:
        """Return the Mahalanobis distance of each row of `points`, (N, D), from the mode."""
        gaps = points - self.center
        return np.asarray(np.vecdot(gaps, np.linalg.solve(self.covariance, gaps.T).T) ** 0.5)


def find_modes(density: LogDensity, starts: Floats) -> list[Mode]:
    """Return the distinct modes reached from the S starting points, (D, S), the one with most mass first."""
    found: list[Mode] = []
    for mode in sorted(_newton_ascent(density, starts.T.copy()), key=lambda mode: -mode.log_mass):
        if not found or (
            mode.log_mass > found[0].log_mass - MAX_LOG_MASS_GAP
            and not any(m.distances(mode.center) < 2 for m in found)
        ):
            found.append(mode)
    return found


def _newton_ascent(density: LogDensity, x: Floats) -> list[Mode]:
    """Maximise the density by Newton's method from each row of `x`, (S, D), and return a mode for each.

    Derivatives are finite differences. All starts advance together, so each step calls the density once.
    """
    count, size = x.shape
    unit, (i, j) = np.eye(size), np.triu_indices(size, k=1)
    stencil = _STEP * np.vstack([np.zeros(size), unit, -unit, unit[i] + unit[j]])
    covariances, heights = np.tile(unit, (count, 1, 1)), np.full(count, -np.inf)
    steps, gains, moving = np.zeros_like(x), np.zeros(count), np.arange(count)

    for _ in range(80):
        trials = (x + steps)[moving, None] + stencil
        values = np.maximum(density(trials.reshape(-1, size).T), -1e100).reshape(len(moving), -1)
        higher = values[:, 0] > heights[moving]
        overshot, moved, values = moving[~higher], moving[higher], values[higher]
        steps[overshot] /= 3
        gains[overshot] /= 3

        x[moved], heights[moved] = trials[higher, 0], values[:, 0]
        rises = values[:, 1:] - values[:, :1]
        up, down, pairs = rises[:, :size], rises[:, size : 2 * size], rises[:, 2 * size :]
        hessians = (up + down)[:, None] * unit
        hessians[:, i, j] = hessians[:, j, i] = pairs - up[:, i] - up[:, j]
        curvatures, axes = np.linalg.eigh(-hessians / _STEP**2)
        # Absolute curvatures make the step go uphill even where the density is not concave.
        covariances[moved] = axes / np.clip(np.abs(curvatures), 1e-2, 1e10)[:, None] @ axes.mT
        gradients = (up - down) / (2 * _STEP)
        newton = np.matvec(covariances[moved], gradients)
        gains[moved] = np.vecdot(newton, gradients) / 2
        steps[moved] = newton / np.maximum(1, np.abs(newton).max(axis=1, keepdims=True) / _MAX_MOVE)
        if gains[best := heights.argmax()] <= _MIN_GAIN:
            # Stop any other start that is about to reach the same mode.
            peak = Mode(x[best] + steps[best], covariances[best], 0)
            joined = (peak.distances(x + steps) < 1) & (np.arange(count) != best)
            gains[joined], heights[joined] = 0, -np.inf
        if not len(moving := np.flatnonzero(gains > _MIN_GAIN)):
            break
    masses = heights + np.linalg.slogdet(covariances).logabsdet / 2
    return [Mode(*parts) for parts in zip(x + steps, covariances, masses.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class QuantileMap:
    """A piecewise linear map from a normal score to one coordinate, extrapolated linearly beyond its ends."""

    scores: Floats
    values: Floats

    @classmethod
    def matching(cls, grid: Floats, log_density: Floats) -> "QuantileMap":
        """Return the map that turns a standard normal variable into one with `log_density` on `grid`."""
        density = relative_weights(log_density) + _FLOOR
        mass = np.cumsum(np.sqrt(density[1:] * density[:-1]) * np.diff(grid))
        scores = ndtri(mass[:-1] / mass[-1])
        # Beyond these scores, the truncation of the grid would distort the map.
        first, last = np.searchsorted(scores, [-3.3, 3.3])
        inner = slice(max(first - 1, 0), last + 1)
        return cls(scores[inner], grid[1:-1][inner])

    def __call__(self, score: Floats) -> tuple[Floats, Floats]:
        """Return the coordinate at each score, and the log of the map's slope there."""
        piece = np.searchsorted(self.scores[1:-1], score)
        slope = self._slopes[piece]
        return self.values[piece] + slope * (score - self.scores[piece]), np.log(slope)

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.values) / np.diff(self.scores)


class ScoredPoints(NamedTuple):
    """Points, with the scores that a transform maps to them."""

    points: Floats  # (D, N)
    scores: Floats  # (D, N)
    log_slope: Floats  # (N,): of the map from the scores to the points


@dataclass(frozen=True)
class ScoreTransform:
    """Maps scores to points. The leading coordinates each have a quantile map, and the rest are unchanged."""

    maps: tuple[QuantileMap, ...] = ()

    def from_scores(self, scores: Floats) -> ScoredPoints:
        """Map scores, (D, N), to points."""
        points, log_slope = scores.copy(), np.zeros(scores.shape[1])
        for i, quantile_map in enumerate(self.maps):
            points[i], own = quantile_map(scores[i])
            log_slope += own
        return ScoredPoints(points, scores, log_slope)

    def from_points(self, points: Floats) -> ScoredPoints:
        """Find the scores that map to these points, (D, N)."""
        back = self._inverse.from_scores(points)
        return ScoredPoints(points, back.points, -back.log_slope)

    @cached_property
    def _inverse(self) -> "ScoreTransform":
        return ScoreTransform(
            tuple(QuantileMap(quantile_map.values, quantile_map.scores) for quantile_map in self.maps)
        )


@dataclass(frozen=True, eq=False)
class Proposal:
    """A multivariate Student-t distribution of scores, which `transform` turns into points."""

    center: Floats
    scale: Floats
    transform: ScoreTransform = ScoreTransform()

    @classmethod
    def around(cls, mode: Mode, density: LogDensity, dimension: int) -> "Proposal":
        """Return a proposal that matches the density around `mode` in the leading coordinates.

        The remaining coordinates, up to `dimension`, are the coefficients, which are already standardised.
        """
        size, sds = len(mode.center), np.sqrt(np.diag(mode.covariance))
        # Slice along each axis, and along the ridge that the other coordinates follow as it moves.
        directions = np.stack([np.diag(sds), mode.covariance / sds], axis=1)
        points = mode.center[:, None] + (directions[..., None] * _SLICE).reshape(size, -1)
        slices = density(points).reshape(2, size, -1).max(axis=0)
        maps = tuple(QuantileMap.matching(mode.center[i] + sds[i] * _SLICE, slices[i]) for i in range(size))
        scale = np.eye(dimension)
        scale[:size, :size] = mode.covariance / np.outer(sds, sds)
        return cls(np.zeros(dimension), scale, ScoreTransform(maps))

    def sample(self, count: int, seed: int) -> ScoredPoints:
        """Draw points from a seeded Sobol sequence, so that a slider moves the result without random jitter."""
        return self.transform.from_scores(
            self.center[:, None] + self._root @ _standard_t_points(len(self.center), count, seed)
        )

    def log_density(self, scored: ScoredPoints) -> Floats:
        """Return the log density at the points, (N,), up to a constant shared by all proposals of this
        dimension.
        """
        standard = self._whitening @ (scored.scores - self.center[:, None])
        fall = (DF + len(standard)) / 2 * np.log1p(packed_matrices.dot(standard, standard) / DF)
        return np.asarray(np.log(self._whitening.diagonal()).sum() - fall - scored.log_slope)

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.scale)

    @cached_property
    def _whitening(self) -> Floats:
        return np.linalg.inv(self._root)

    def refitted(self, scores: Floats, log_weights: Floats) -> "Proposal":
        """Return a proposal with the weighted mean and covariance of `scores`, (D, N).

        The covariance is shrunk towards the present one when the effective sample size is small.
        """
        for power in 0.5 ** np.arange(20):  # Temper the weights until a few points cannot dominate the fit.
            if (size := effective_size(weights := normalised(power * log_weights))) > 20:
                break
        center = scores @ weights
        deviations, trust = scores - center[:, None], size / (size + len(center) ** 2 / 2)
        return replace(
            self,
            center=center,
            scale=trust * (deviations * weights) @ deviations.T + (1 - trust) * self.scale,
        )


def local_proposals(points: Floats, log_weights: Floats, count: int) -> list[Proposal]:
    """Return `count` proposals centred on the points of highest weight, where sampling has been too sparse.

    Each takes its covariance from its neighbours. This is Raftery and Bao's incremental mixture importance
    sampling.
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
def _standard_t_points(dimension: int, count: int, seed: int) -> Floats:
    """Return Sobol points from the standard multivariate Student-t distribution, (dimension, count)."""
    uniform = qmc.Sobol(dimension + 1, rng=seed).random_base2((count - 1).bit_length())[:count].T + 2.0**-31
    return ndtri(uniform[1:]) * np.sqrt(DF / chdtri(DF, uniform[0]))
