"""The posterior's peaks. When studies conflict there can be several: one for each spread that could explain it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Floats

Density = Callable[[Floats], Floats]

# A peak with less than e to the minus this of the highest one's mass is ignored.
NEGLIGIBLE = 12
_STEP = 1e-3
_LENGTHS = np.array([4, 2, 1, 0.5, 0.2, 0.05, 0.01])


@dataclass(frozen=True, eq=False)
class Mode:
    center: Floats
    covariance: Floats  # the inverse curvature
    log_mass: float

    def holds(self, other: "Mode") -> bool:
        gap = other.center - self.center
        return bool(gap @ np.linalg.solve(self.covariance, gap) < 4)


def find_modes(density: Density, starts: Floats) -> list[Mode]:
    """The distinct peaks reached from `starts` (D, S), the heaviest first."""
    found: list[Mode] = []
    for mode in sorted(_climb(density, starts.T.copy()), key=lambda mode: -mode.log_mass):
        if not found or (
            mode.log_mass > found[0].log_mass - NEGLIGIBLE and not any(m.holds(mode) for m in found)
        ):
            found.append(mode)
    return found


def _climb(density: Density, x: Floats) -> list[Mode]:
    """Newton's method from every row of x at once, so that each step takes just two calls of the density."""
    count, size = x.shape
    unit, (i, j) = np.eye(size), np.triu_indices(size, k=1)
    stencil = _STEP * np.vstack([np.zeros(size), unit, -unit, unit[i] + unit[j]])
    covariances, heights, moving = np.tile(unit, (count, 1, 1)), np.full(count, -np.inf), np.arange(count)

    def at(points: Floats) -> Floats:
        return np.maximum(density(points.reshape(-1, size).T), -1e100).reshape(points.shape[:2])

    for _ in range(50):
        values = at(x[moving, None] + stencil)
        up, down, pairs = np.split(values[:, 1:] - values[:, :1], [size, 2 * size], axis=1)
        hessians = (up + down)[:, None] * unit
        hessians[:, i, j] = hessians[:, j, i] = pairs - up[:, i] - up[:, j]
        curvatures, axes = np.linalg.eigh(-hessians / _STEP**2)
        # Taking their size makes the step go uphill even where the density is not concave.
        covariances[moving] = axes / np.clip(np.abs(curvatures), 1e-2, 1e10)[:, None] @ axes.mT
        steps = np.matvec(covariances[moving], (up - down) / (2 * _STEP))
        steps /= np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / 4)

        trials = x[moving, None] + np.append(_LENGTHS, 0)[:, None] * steps[:, None]
        tried = at(trials)
        x[moving], heights[moving] = trials[np.arange(len(moving)), tried.argmax(axis=1)], tried.max(axis=1)
        if not len(moving := moving[heights[moving] - values[:, 0] > 0.02]):
            break
    masses = heights + np.linalg.slogdet(covariances).logabsdet / 2
    return [Mode(*parts) for parts in zip(x, covariances, masses.tolist(), strict=True)]
