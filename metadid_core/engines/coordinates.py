"""Coordinates in which the posterior is close to a standard normal, whatever the data's units.

Spreads and the other non-linear parameters come first. Each mean is then measured from its least squares
value in its own standard errors, which straightens the funnel between a mean and its spread.
"""

import numpy as np
from scipy.special import log_ndtr

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.likelihood import Corrected, correct, log_posterior
from metadid_core.model.model import Model

TYPICAL_NU = 10
REWEIGHTINGS = 3
# Studies × draws in one pass: small enough to stay in the processor's cache, so memory does not grow with N.
BLOCK = 16_000


def evaluate(model: Model, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """The parameters at `points` (D, N), and the log posterior density of those points."""
    size = max(BLOCK // len(model.studies), 16)
    with np.errstate(all="ignore"):  # far-out points overflow, and rightly get no weight
        blocks = [_evaluate(model, points[:, i : i + size]) for i in range(0, points.shape[1], size)]
    draws = {name: np.concatenate([block[0][name] for block in blocks]) for name in model.priors}
    density = np.concatenate([block[1] for block in blocks])
    return draws, np.where(np.isfinite(density), density, -np.inf)


def _evaluate(model: Model, points: Floats) -> tuple[Draws, Floats]:
    rows, draws = iter(points), {}
    log_jacobian = np.zeros(points.shape[1])

    for name, spread in model.population.spreads.items():
        draws[name], slope = _positive(next(rows), spread.typical)
        log_jacobian += slope
    if "nu" in model.priors:
        excess, slope = _positive(next(rows), TYPICAL_NU)
        draws["nu"] = 2 + excess
        log_jacobian += slope
    if "effect_trend_correlation" in model.priors:
        draws["effect_trend_correlation"] = r = np.tanh(next(rows))
        log_jacobian += np.log1p(-(r**2))
    for name in model.regression.multipliers:
        draws[name] = np.exp(next(rows))
        log_jacobian += np.log(draws[name])

    for name, pool in model.population.pools.items():
        weights = 1 / (pool.variances[:, None] + draws[pool.spread] ** 2)
        variance = 1 / (weights.sum(axis=0) + pool.prior.sd**-2)
        center = variance * (pool.values @ weights + pool.prior.mean / pool.prior.sd**2)
        draws[name] = center + np.sqrt(variance) * next(rows)
        log_jacobian += 0.5 * np.log(variance)

    corrected = correct(model, draws)
    coefficients, slope = _coefficients(model, draws, corrected, np.array(list(rows)))
    draws |= dict(zip(model.regression.coefficients, coefficients, strict=True))
    return draws, log_posterior(model, draws, corrected) + log_jacobian + slope


def _positive(u: Floats, typical: float) -> tuple[Floats, Floats]:
    """x = typical · Φ(u)/Φ(−u), and log dx/du. Unlike a logarithm, it makes both tails of an SD normal."""
    upper = log_ndtr(-u)
    return typical * np.exp(log_ndtr(u) - upper), -0.5 * u**2 - 2 * upper


def _coefficients(model: Model, draws: Draws, corrected: Corrected, z: Floats) -> tuple[Floats, Floats]:
    """The weighted regression of the corrected estimates, moved by z (P, N) standard errors; and log |d/dz|."""
    x, priors = model.regression.design, model.regression.coefficients.values()
    prior_precision = np.array([prior.sd**-2 for prior in priors])
    prior_shift = prior_precision * [prior.mean for prior in priors]
    factor = model.signs[:, None] * model.regression.multiplier(draws)
    estimate = corrected.estimate / factor
    weights = plain = factor**2 / (corrected.variance + draws["treatment_effect_sd"] ** 2)
    products = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)

    for remaining in range(REWEIGHTINGS if "nu" in draws else 0, -1, -1):
        precision = (products.T @ weights).reshape(*2 * [len(z)], -1) + np.diag(prior_precision)[:, :, None]
        root = _cholesky(precision)
        half_solved = _forward(root, x.T @ (weights * estimate) + prior_shift[:, None])
        if remaining:  # under a Student-t, outliers pull less
            residuals = estimate - x @ _backward(root, half_solved)
            weights = plain * (draws["nu"] + 1) / (draws["nu"] + plain * residuals**2)
    return _backward(root, half_solved + z), -np.log(np.diagonal(root)).sum(axis=1)


# LAPACK takes one matrix at a time and stops at the first bad one. These take all N, (P, P, N), at once.


def _cholesky(matrix: Floats) -> Floats:
    root = np.zeros_like(matrix)
    for j in range(len(matrix)):
        column = matrix[j:, j] - np.einsum("ikn,kn->in", root[j:, :j], root[j, :j])
        root[j:, j] = column / np.sqrt(column[0])
    return root


def _forward(root: Floats, b: Floats) -> Floats:
    """Solve root · x = b for a lower triangular root."""
    x = np.empty_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - (root[i, :i] * x[:i]).sum(axis=0)) / root[i, i]
    return x


def _backward(root: Floats, b: Floats) -> Floats:
    """Solve rootᵀ · x = b, which is the same problem with the rows in reverse."""
    return _forward(root.swapaxes(0, 1)[::-1, ::-1], b[::-1])[::-1]
