"""Coordinates in which the posterior is close to a standard normal, whatever the data's units.

The spreads and other shapes come first. The locations are then measured from their least squares values in
their own standard errors, which straightens the funnel between a mean and its spread.
"""

import numpy as np
from scipy.special import log_ndtr

from metadid_core.engines.conditional import Conditional, LeastSquares, backward
from metadid_core.model.arrays import Floats

TYPICAL_NU = 10


def evaluate(squares: LeastSquares, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """The parameters at `points` (D, N), and the log posterior density of those points."""
    model = squares.model
    with np.errstate(all="ignore"):  # far-out points overflow, and rightly get no weight
        draws, density = _shapes(squares, points)
        locations = points[len(draws) :].copy()
        for part in squares.passes(points.shape[1]):
            given = Conditional(squares, {name: values[part] for name, values in draws.items()})
            locations[:, part] = given.center + backward(given.root, locations[:, part])
            density[part] += given.log_density(locations[:, part]) - np.log(np.diagonal(given.root)).sum(
                axis=1
            )
    draws |= dict(zip(model.locations, locations, strict=True))
    return draws, np.where(np.isfinite(density), density, -np.inf)


def _shapes(squares: LeastSquares, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """Their values, and the log prior density of their coordinates."""
    model, draws, density = squares.model, {}, np.zeros(points.shape[1])
    for (name, prior), u in zip(model.shapes.items(), points, strict=False):
        if spread := model.population.spreads.get(name):
            value, log_slope = _positive(u, spread.typical)
        elif name == "nu":
            value, log_slope = _positive(u, TYPICAL_NU)
            value += 2
        elif name in model.regression.multipliers:
            value, log_slope = np.exp(u), u
        else:
            value = np.tanh(u)
            log_slope = np.log1p(-(value**2))
        draws[name] = value
        density += prior.log_density(value) + log_slope
    return draws, density


def _positive(u: Floats, typical: float) -> tuple[Floats, Floats]:
    """x = typical · Φ(u)/Φ(−u), and log dx/du. Unlike a logarithm, it makes both tails of an SD normal."""
    upper = log_ndtr(-u)
    return typical * np.exp(log_ndtr(u) - upper), -0.5 * u**2 - 2 * upper
