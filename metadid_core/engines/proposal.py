"""Where the live engine looks for the posterior: a Student-t, bent along each axis to the posterior's shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import qmc

from metadid_core.engines.weights import effective_size, normalised
from metadid_core.model.arrays import Floats

Density = Callable[[Floats], Floats]

# Where a slice through the mode is measured, in Laplace SDs: finely near it, and far out.
_SLICE = 2 * np.sinh(np.linspace(-3, 3, 61))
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
        density = np.exp(log_density - log_density.max()) + _FLOOR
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
    center: Floats
    scale: Floats
    bends: tuple[Bend, ...]  # for the leading coordinates

    def sample(self, count: int, df: int, seed: int) -> tuple[Floats, Floats, Floats]:
        """Scores and their points, both (D, N), and the points' log density up to a constant."""
        standard, density = _student_points(len(self.center), count, df, seed)
        scores = self.center[:, None] + np.linalg.cholesky(self.scale) @ standard
        points = scores.copy()
        for i, bend in enumerate(self.bends):
            points[i], slope = bend(scores[i])
            density = density - np.log(slope)
        return scores, points, density

    def adapted(self, scores: Floats, log_weights: Floats) -> "Proposal":
        """Moved towards the weighted scores, as far as their effective number can be trusted."""
        for power in 0.5 ** np.arange(20):  # flatten until no few points could collapse the proposal
            weights = normalised(power * log_weights)
            if (size := effective_size(weights)) > 20:
                break
        center = scores @ weights
        deviations = scores - center[:, None]
        trust = size / (size + len(center) ** 2 / 2)
        scale = trust * (deviations * weights) @ deviations.T + (1 - trust) * self.scale
        return replace(self, center=center, scale=scale)


def first_proposal(density: Density, dimension: int, shaped: int) -> Proposal:
    """Find the mode and shape of the first `shaped` coordinates. The rest are standard normal by design."""

    def leading(points: Floats) -> Floats:
        return density(np.pad(points, ((0, dimension - shaped), (0, 0))))

    mode, covariance = _newton(leading, np.zeros(shaped))
    sds = np.sqrt(np.diag(covariance))
    # Slice along each axis, and along the ridge that the other coordinates follow as it moves.
    directions = np.stack([np.diag(sds), covariance / sds], axis=1)
    points = mode[:, None] + (directions[..., None] * _SLICE).reshape(shaped, -1)
    slices = leading(points).reshape(2, shaped, -1).max(axis=0)
    bends = tuple(Bend.matching(mode[i] + sds[i] * _SLICE, slices[i]) for i in range(shaped))
    scale = np.eye(dimension)
    scale[:shaped, :shaped] = covariance / np.outer(sds, sds)
    return Proposal(np.zeros(dimension), scale, bends)


def _newton(density: Density, x: Floats, h: float = 1e-3) -> tuple[Floats, Floats]:
    """Climb to a mode; also return the inverse curvature there. Each step takes two vectorised calls."""
    size = len(x)
    unit, (i, j) = np.eye(size), np.triu_indices(size, k=1)
    stencil = h * np.hstack([np.zeros((size, 1)), unit, -unit, unit[:, i] + unit[:, j]])
    lengths = np.array([4, 2, 1, 0.5, 0.2, 0.05, 0.01])
    covariance = unit
    for _ in range(50):
        values = density(x[:, None] + stencil)
        if not np.isfinite(values).all():
            break
        up, down, pairs = np.split(values[1:] - values[0], [size, 2 * size])
        hessian = np.diag(up + down)
        hessian[i, j] = hessian[j, i] = pairs - up[i] - up[j]
        curvatures, axes = np.linalg.eigh(-hessian / h**2)
        covariance = axes / np.maximum(np.abs(curvatures), 1e-2) @ axes.T  # uphill even where not concave
        step = covariance @ (up - down) / (2 * h)
        trials = x[:, None] + step[:, None] * lengths / max(1, np.abs(step).max() / 4)
        gains = density(trials) - values[0]
        if gains.max() > 0:
            x = trials[:, gains.argmax()]
        if gains.max() < 0.02:
            break
    return x, covariance


@lru_cache(maxsize=16)
def _sobol_points(dimension: int, count: int, df: int, seed: int) -> tuple[Floats, Floats]:
    uniform = qmc.Sobol(dimension + 1, rng=seed).random(count).T + 2.0**-31
    points = ndtri(uniform[1:]) * np.sqrt(df / chdtri(df, uniform[0]))
    return points, -(df + dimension) / 2 * np.log1p((points**2).sum(axis=0) / df)


def _student_points(dimension: int, count: int, df: int, seed: int) -> tuple[Floats, Floats]:
    """Scrambled Sobol points. They repeat from fit to fit, so a slider moves the result without jitter."""
    make = _sobol_points if count <= 4096 else _sobol_points.__wrapped__  # big sets are too rare to keep
    return make(dimension, count, df, seed)
