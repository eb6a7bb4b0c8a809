"""Importance weights, and Pareto-smoothed importance sampling (PSIS)."""

import numpy as np
from scipy.special import boxcox

from metadid_core.engines.posterior import FitError
from metadid_core.model import Floats

MAX_PARETO_K = 0.7


def relative_weights(log_weights: Floats) -> Floats:
    """Convert log weights to fractions of the largest weight. Raises `FitError` if the largest is not finite."""
    if not np.isfinite(top := log_weights.max()):
        raise FitError("The model gives these data no probability. Check their units and the priors.")
    return np.exp(log_weights - top)


def normalised(log_weights: Floats) -> Floats:
    """Convert log weights to weights that sum to 1."""
    weights = relative_weights(log_weights)
    return weights / weights.sum()


def effective_size(weights: Floats) -> float:
    """Return Kish's effective sample size of weights that sum to 1."""
    return float(1 / (weights @ weights))


def pareto_smoothed(log_weights: Floats) -> tuple[Floats, float]:
    """Return Pareto-smoothed weights that sum to 1, and the shape k of their tail (Vehtari and others, 2024)."""
    weights = normalised(log_weights)
    if np.ptp(weights) < 1e-15:
        return weights, 0.0
    size = int(min(len(weights) / 5, 3 * len(weights) ** 0.5))
    heaviest = np.argsort(weights)[-size - 1 :]
    cutoff, tail = weights[heaviest[0]], heaviest[1:]
    with np.errstate(all="ignore"):
        k, scale = _pareto_fit(weights[tail] - cutoff) if size >= 5 else (np.nan, np.nan)
        if not (np.isfinite(k) and scale > 0):  # the tail has too few distinct values to fit
            return weights, np.inf
        quantiles = cutoff + scale * boxcox(size / (size - 0.5 - np.arange(size)), k)
    weights[tail] = np.where(weights[tail] > 0, np.minimum(quantiles, weights.max()), 0)
    return weights / weights.sum(), k


def _pareto_fit(excesses: Floats) -> tuple[float, float]:
    """Estimate a generalised Pareto distribution's shape and scale from ascending values (Zhang and Stephens,
    2009).
    """
    n, count = len(excesses), 30 + int(len(excesses) ** 0.5)
    quartile = excesses[int(n / 4 + 0.5) - 1]
    rates = 1 / excesses[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excesses).mean(axis=1)
    log_likelihoods = n * (np.log(-rates / shapes) - shapes - 1)
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
    rate = rates @ likelihoods / likelihoods.sum()
    shape = np.log1p(-rate * excesses).mean()
    # A prior worth ten values draws the shape towards a half.
    return float((n * shape + 5) / (n + 10)), float(-shape / rate)
