"""The live engine's proposal distributions, and the search for the posterior's modes on which they are centred.

A proposal is a mixture of multivariate Student-t distributions of *scores*. A transform maps the scores to *points*,
so that each axis takes the shape of the posterior. When studies conflict, there can be a mode for each between-study
SD that could explain the conflict.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import chdtri, ndtr, ndtri
from scipy.stats import qmc

from metadid_core.engines.cache import memo
from metadid_core.engines.psis import effective_size, normalised, relative_weights
from metadid_core.model import Floats, packed_matrices

LogDensity = Callable[[Floats], Floats]
# A mode is ignored if its log mass is this far below the largest.
MAX_LOG_MASS_GAP = 12
# The finite-difference step, and the longest Newton move along any coordinate.
_STEP, _MAX_MOVE = 3e-3, 1.1
# Points within this many Laplace SDs of a mode belong to it.
_SAME_MODE = 2
# The Student-t has this many degrees of freedom more than dimensions, so it is as efficient in many as in few.
EXTRA_DF = 8
# A mixture has at most MAX_PARTS parts, and is fitted to about FITTED_POINTS points in FITTING_STEPS steps.
MAX_PARTS, FITTED_POINTS, FITTING_STEPS = 6, 2048, 5
# The distances from the mode, in Laplace SDs, at which the density is measured. They are densest near the
# mode.
_SLICE = 2 * np.sinh(np.linspace(-3, 3, 25))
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


def find_modes(density: LogDensity, starts: Floats, min_gain: float) -> list[Mode]:
    """Return the distinct modes reached from the S starting points, (D, S), the one with most mass first."""
    found: list[Mode] = []
    for mode in sorted(_newton_ascent(density, starts.T.copy(), min_gain), key=lambda mode: -mode.log_mass):
        if not found or (
            mode.log_mass > found[0].log_mass - MAX_LOG_MASS_GAP
            and not any(m.distances(mode.center) < _SAME_MODE for m in found)
        ):
            found.append(mode)
    return found


def _newton_ascent(density: LogDensity, x: Floats, min_gain: float) -> list[Mode]:
    """Maximise the density by Newton's method from each row of `x`, (S, D), and return a mode for each.

    Derivatives are finite differences. All starts advance together, so each step calls the density once.
    An ascent stops, after one unchecked step, once the predicted gain in log density is less than `min_gain`.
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
        if gains[best := heights.argmax()] <= min_gain:
            # Stop any other start that has reached the same mode, or is about to.
            peak = Mode(x[best] + steps[best], covariances[best], 0)
            near = peak.distances(np.vstack([x, x + steps])).reshape(2, -1).min(axis=0) < _SAME_MODE
            joined = near & (np.arange(count) != best)
            gains[joined], heights[joined] = 0, -np.inf
        if not len(moving := np.flatnonzero(gains > min_gain)):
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
        piece = (self.scores[1:-1, None] < score).sum(axis=0, dtype=np.uint8)  # twice as fast as bisection
        intercept, slope, log_slope = self._pieces.take(piece, axis=1)
        return intercept + slope * score, log_slope

    @cached_property
    def _pieces(self) -> Floats:
        """Return the intercept, slope and log slope of each linear segment of the map."""
        slopes = np.diff(self.values) / np.diff(self.scores)
        return np.array([self.values[:-1] - slopes * self.scores[:-1], slopes, np.log(slopes)])


@dataclass(frozen=True, eq=False)
class ScoreTransform:
    """Maps scores to points. The leading coordinates each have a quantile map, and the rest are unchanged."""

    maps: tuple[QuantileMap, ...] = ()

    @classmethod
    def around(cls, mode: Mode, density: LogDensity) -> "ScoreTransform":
        """Return the transform under which each of the mode's coordinates is about standard normal."""
        size, sds = len(mode.center), np.sqrt(np.diag(mode.covariance))
        # Slice along each axis, and along the ridge that the other coordinates follow as it moves.
        directions = np.stack([np.diag(sds), mode.covariance / sds], axis=1)
        points = mode.center[:, None] + (directions[..., None] * _SLICE).reshape(size, -1)
        slices = density(points).reshape(2, size, -1).max(axis=0)
        return cls(tuple(map(QuantileMap.matching, mode.center[:, None] + sds[:, None] * _SLICE, slices)))

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the points, (D, N), at these scores, and the log of the transform's Jacobian, (N,)."""
        points, log_slope = scores.copy(), np.zeros(scores.shape[1])
        for i, quantile_map in enumerate(self.maps):
            points[i], own = quantile_map(scores[i])
            log_slope += own
        return points, log_slope

    @cached_property
    def inverse(self) -> "ScoreTransform":
        """The transform from points back to scores."""
        return ScoreTransform(tuple(QuantileMap(each.values, each.scores) for each in self.maps))


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of C multivariate Student-t distributions of scores."""

    shares: Floats  # (C,)
    centers: Floats  # (C, D)
    scales: Floats  # (C, D, D)
    transform: ScoreTransform = ScoreTransform()

    @classmethod
    def laplace(cls, modes: list[Mode], dimension: int) -> "Proposal":
        """Return the mixture of the modes' Laplace approximations, in equal shares.

        The coordinates after the modes' own, up to `dimension`, are the coefficients, which are already standardised.
        """
        count, size = len(modes), len(modes[0].center)
        centers, scales = np.zeros((count, dimension)), np.tile(np.eye(dimension), (count, 1, 1))
        centers[:, :size] = [mode.center for mode in modes]
        scales[:, :size, :size] = [mode.covariance for mode in modes]
        return cls(np.full(count, 1 / count), centers, scales)

    @classmethod
    def around(cls, mode: Mode, density: LogDensity, dimension: int) -> "Proposal":
        """Return one Student-t, with a transform that gives it the density's shape around `mode`."""
        sds = np.sqrt(np.diag(mode.covariance))
        standard = replace(mode, center=0 * sds, covariance=mode.covariance / np.outer(sds, sds))
        return replace(cls.laplace([standard], dimension), transform=ScoreTransform.around(mode, density))

    def sample(self, count: int, seed: int) -> Floats:
        """Draw points from a seeded Sobol sequence, so that a slider moves the result without random jitter."""
        uniform, standard = np.vsplit(_standard_t_points(self.centers.shape[1], count, seed), [1])
        parts, scores = np.searchsorted(np.cumsum(self.shares)[:-1], uniform), np.empty_like(standard)
        for part, (center, root) in enumerate(zip(self.centers, self._roots, strict=True)):
            np.copyto(scores, center[:, None] + root @ standard, where=parts == part)
        return self.transform(scores)[0]

    def density(self, points: Floats) -> Floats:
        """Return the density at `points`, (N,), up to a constant that depends only on the dimension."""
        scores, log_slope = self.transform.inverse(points)
        return self._densities(scores).sum(axis=0) * np.exp(log_slope)

    def _densities(self, scores: Floats) -> Floats:
        """Return each part's contribution to the density of the scores, (C, N)."""
        squares, df = np.empty((len(self.shares), scores.shape[1])), len(scores) + EXTRA_DF
        for part, (center, whitening) in enumerate(
            zip(self.centers, np.linalg.inv(self._roots), strict=True)
        ):
            standard = whitening @ (scores - center[:, None])
            squares[part] = packed_matrices.dot(standard, standard)
        heights = self.shares / np.diagonal(self._roots, axis1=1, axis2=2).prod(axis=1)
        return heights[:, None] * (1 + squares / df) ** (-(df + len(scores)) / 2) + np.finfo(float).tiny

    @cached_property
    def _roots(self) -> Floats:
        """Return the Cholesky factor of each mixture component's scale matrix."""
        return np.linalg.cholesky(self.scales)

    def with_part_at(self, point: Floats) -> "Proposal":
        """Add a part, narrower than the nearest, at this point. It replaces the smallest if there are too many."""
        score = self.transform.inverse(point[:, None])[0]
        kept = np.argsort(-self.shares)[: MAX_PARTS - 1]
        return replace(
            self,
            shares=np.append(self.shares[kept], self.shares.mean()),
            centers=np.vstack([self.centers[kept], score.T]),
            scales=np.vstack([self.scales[kept], self.scales[[self._densities(score).argmax()]] / 2]),
        )

    def refitted(self, points: Floats, log_weights: Floats) -> "Proposal":
        """Fit the mixture to weighted `points`, (D, N), by expectation maximisation.

        A part's covariance is shrunk towards the present one when the part has few effective points.
        """
        for power in 0.5 ** np.arange(20):  # Temper the weights until a few points cannot dominate the fit.
            if effective_size(weights := normalised(power * log_weights)) > 20:
                break
        # Keep every heavy point, and an even sample of the light ones.
        kept = np.unique(
            np.searchsorted(np.cumsum(weights), (np.arange(FITTED_POINTS) + 0.5) / FITTED_POINTS)
        )
        scores, weights = (
            self.transform.inverse(points[:, kept])[0],
            np.maximum(weights[kept], 1 / FITTED_POINTS),
        )
        fitted = self
        for _ in range(FITTING_STEPS if len(self.shares) > 1 else 1):
            owned = fitted._densities(scores)
            owned *= weights / owned.sum(axis=0)
            shares = owned.sum(axis=1)
            owned /= shares[:, None]
            centers = owned @ scores.T
            deviations = scores - centers[..., None]
            trust = 1 / (1 + np.vecdot(owned, owned) * len(scores) ** 2)[:, None, None]
            scales = trust * ((deviations * owned[:, None]) @ deviations.mT) + (1 - trust) * self.scales
            fitted = replace(self, shares=shares / shares.sum(), centers=centers, scales=scales)
        return fitted


@memo(64, weigh=lambda points: points.nbytes, maxbytes=12_000_000)
def _standard_t_points(dimension: int, count: int, seed: int) -> Floats:
    """Return Sobol points, (1 + dimension, count): a uniform coordinate, then a standard multivariate Student-t."""
    uniform = qmc.Sobol(dimension + 2, rng=seed).random_base2((count - 1).bit_length())[:count].T + 2.0**-31
    normal, (scores, radii) = ndtri(uniform[:-1]), _radii(dimension + EXTRA_DF)
    return np.vstack([uniform[-1], normal[1:] * np.interp(normal[0], scores, radii)])


@cache
def _radii(df: int) -> tuple[Floats, Floats]:
    """Tabulate √(df/χ²) against the normal score of χ², since its quantiles take as long to find as a fit does."""
    scores = np.linspace(-6.2, 6.2, 1024)
    return scores, np.sqrt(df / chdtri(df, ndtr(scores)))
