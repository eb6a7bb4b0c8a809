"""Unconstrained coordinates in which the posterior is close to a standard normal, whatever the data's units.

The *shapes* (between-study SDs, ν, correlation, variance shares and multipliers) come first. The *coefficients*
(means and regression coefficients) follow, measured from their least squares estimates in standard errors. That
removes the funnel between a mean and its SD.
"""

import numpy as np
from scipy.special import expit, log_expit, ndtr

from metadid_core.engines.conditional import Conditional, LeastSquares
from metadid_core.model.arrays import Floats
from metadid_core.model.random_effects import BETA, SHARES, SPREADS, THETA

TYPICAL_NU = 10


def evaluate(
    squares: LeastSquares, points: Floats, guide: Floats | None = None
) -> tuple[dict[str, Floats], Floats]:
    """Return the named parameters at `points`, (D, N), and the log posterior density of the points, (N,).

    If `guide`, (2, N), is given, it is filled with the pooled effect's least squares estimate and standard
    error.
    """
    model = squares.model
    with np.errstate(all="ignore"):  # far-out points overflow, and rightly get no weight
        draws, density = _shape_parameters(squares, points)
        coefficients = points[len(draws) :].copy()
        for part in squares.passes(points.shape[1]):
            given = Conditional(squares, {name: values[part] for name, values in draws.items()})
            coefficients[:, part] = given.coefficients(coefficients[:, part])
            density[part] += given.log_density(coefficients[:, part]) + given.log_volume
            if guide is not None:
                guide[:, part] = given.of_sum(np.eye(len(coefficients), 1))
    draws |= dict(zip(model.coefficients, coefficients, strict=True))
    return draws, np.where(np.isfinite(density), density, -np.inf)


def rough_density(squares: LeastSquares, points: Floats) -> Floats:
    """Approximate the marginal log posterior density, (N,), of the shapes' coordinates.

    It treats ratios as normal, so it is used to place proposals and never to weight points.
    """
    # The normal approximation says little about ν, so use the exact density at the coefficients' estimates.
    if "nu" in squares.model.hyperparameters:
        centers = np.zeros((len(squares.model.coefficients), points.shape[1]))
        return evaluate(squares, np.vstack([points, centers]))[1]
    with np.errstate(all="ignore"):
        draws, density = _shape_parameters(squares, points)
        for part in squares.passes(points.shape[1]):
            density[part] += Conditional(squares, {name: x[part] for name, x in draws.items()}).log_evidence()
    return np.where(np.isfinite(density), density, -np.inf)


def _shape_parameters(squares: LeastSquares, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """Return the shape parameters at `points`, and the log prior density of their coordinates, (N,)."""
    model, spreads = squares.model, squares.model.random_effects.spreads
    values, log_slopes = _positive(points[: len(spreads)])
    draws = {name: spread.typical * x for (name, spread), x in zip(spreads.items(), values, strict=True)}
    density = log_slopes.sum(axis=0)
    for name, u in zip(list(model.hyperparameters)[len(spreads) :], points[len(spreads) :], strict=False):
        if name == "nu":
            value, log_slope = _positive(u)
            value = 2 + TYPICAL_NU * value
        elif name in model.regression.multipliers:
            value, log_slope = np.exp(u), u
        elif name in SHARES:
            value, log_slope = expit(u), log_expit(u) + log_expit(-u)
        else:
            value = np.tanh(u)
            log_slope = np.log1p(-(value**2))
        draws[name] = value
        density += log_slope
    if (r := draws.get("effect_trend_correlation")) is not None:
        stretch = _stretch(draws[SPREADS[THETA]], draws[SPREADS[BETA]], r, *model.blocks.trend_loading)
        draws |= {name: stretch * draws[name] for name in (SPREADS[THETA], SPREADS[BETA])}
        density += 2 * np.log(stretch)
    return draws, density + sum(
        prior.log_density(draws[name]) for name, prior in model.hyperparameters.items()
    )


def _stretch(effect_sd: Floats, trend_sd: Floats, r: Floats, loading: float, square: float) -> Floats:
    """Return the factor on both SDs that keeps the variance of observed effects constant as the correlation
    varies.

    Uncontrolled studies determine that variance closely, which would otherwise leave a thin, curved ridge.
    """
    return (1 + 2 * loading * r * effect_sd * trend_sd / (effect_sd**2 + square * trend_sd**2)) ** -0.5


def _positive(u: Floats) -> tuple[Floats, Floats]:
    """Return x = Φ(u)/Φ(−u), and log dx/du. Unlike exp(u), this map gives an SD normal tails on both sides."""
    upper = ndtr(-u)
    return ndtr(u) / upper, -0.5 * u**2 - 2 * np.log(upper)
