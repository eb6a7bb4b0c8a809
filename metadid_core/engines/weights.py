"""Importance weights."""

import numpy as np
from arviz_stats.base import array_stats

from metadid_core.engines.posterior import FitError
from metadid_core.model.arrays import Floats

MAX_PARETO_K = 0.7


def relative(log_weights: Floats) -> Floats:
    """The weights as fractions of the largest."""
    if not np.isfinite(top := log_weights.max()):
        raise FitError("The model gives these data no probability. Check their units and the priors.")
    return np.exp(log_weights - top)


def normalised(log_weights: Floats) -> Floats:
    weights = relative(log_weights)
    return weights / weights.sum()


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size of weights that sum to 1."""
    return float(1 / (weights @ weights))


def smoothed(log_weights: Floats) -> tuple[Floats, float]:
    """Pareto-smoothed weights that sum to 1, and the shape k of their tail."""
    raw = normalised(log_weights)
    if np.ptp(raw) < 1e-15:
        return raw, 0.0
    try:
        with np.errstate(all="ignore"):
            # psislw expects log-likelihoods, and so negates its input.
            result, k = array_stats.psislw(-np.log(np.maximum(raw, 1e-300)))
    except ValueError:  # the tail has too few distinct values to fit
        return raw, np.inf
    if np.isnan(k) or np.isnan(result).any():  # nearly all weights are zero, which leaves no tail
        return raw, np.inf
    return normalised(np.where(raw > 0, result, -np.inf)), float(k)
