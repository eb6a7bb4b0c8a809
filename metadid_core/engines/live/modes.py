"""The posterior's peaks. When studies conflict there can be several: one for each spread that could explain it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Floats

Density = Callable[[Floats], Floats]

# A peak with less than e to the minus this of the highest one's mass is ignored.
NEGLIGIBLE = 12
# The finite difference, and the longest move along any coordinate.
_STEP, _LONGEST = 3e-3, 0.8
# A climb takes its last step unchecked once that promises less than this in log density.
_SETTLED = 0.25


@dataclass(frozen=True, eq=False)
class Mode:
    center: Floats
    covariance: Floats  # the inverse curvature
    log_mass: float

    def distances(self, points: Floats) -> Floats:
        """Of each row from the centre, in SDs."""
        gaps = points - self.center
        return np.asarray(np.vecdot(gaps, np.linalg.solve(self.covariance, gaps.T).T) ** 0.5)


def find_modes(density: Density, starts: Floats) -> list[Mode]:
    """The distinct peaks reached from `starts` (D, S), the heaviest first."""
    found: list[Mode] = []
    for mode in sorted(_climb(density, starts.T.copy()), key=lambda mode: -mode.log_mass):
        if not found or (
            mode.log_mass > found[0].log_mass - NEGLIGIBLE
            and not any(m.distances(mode.center) < 2 for m in found)
        ):
            found.append(mode)
    return found


def _climb(density: Density, x: Floats) -> list[Mode]:
    """Newton's method from every row of x at once, so that each step takes just one call of the density."""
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
        # Taking their size makes the step go uphill even where the density is not concave.
        covariances[moved] = axes / np.clip(np.abs(curvatures), 1e-2, 1e10)[:, None] @ axes.mT
        gradients = (up - down) / (2 * _STEP)
        newton = np.matvec(covariances[moved], gradients)
        gains[moved] = np.vecdot(newton, gradients) / 2
        steps[moved] = newton / np.maximum(1, np.abs(newton).max(axis=1, keepdims=True) / _LONGEST)
        if gains[best := heights.argmax()] <= _SETTLED:
            # Any other that is about to reach that peak would only find it again.
            peak = Mode(x[best] + steps[best], covariances[best], 0)
            joined = (peak.distances(x + steps) < 1) & (np.arange(count) != best)
            gains[joined], heights[joined] = 0, -np.inf
        if not len(moving := np.flatnonzero(gains > _SETTLED)):
            break
    masses = heights + np.linalg.slogdet(covariances).logabsdet / 2
    return [Mode(*parts) for parts in zip(x + steps, covariances, masses.tolist(), strict=True)]
