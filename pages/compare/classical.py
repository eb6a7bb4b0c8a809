"""Ordinary random-effects meta-analysis, as the comparator that readers know."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.model import Model
from metadid_core.model.readings import EFFECT, START


@dataclass(frozen=True, eq=False)
class RandomEffects:
    value: float
    error: float
    tau: float
    weights: Floats  # total 1


@dataclass(frozen=True, eq=False)
class BothWays:
    """The studies with all four cells, pooled by changes and by final values, which differ by the start."""

    count: int
    changes: RandomEffects
    final_values: RandomEffects
    start: RandomEffects


def ordinary_analysis(model: Model) -> RandomEffects:
    """Every study at face value. As is usual, a missing correlation is assumed, never learned."""
    return _pooled(model, [EFFECT], np.ones(len(model.studies), bool))


def both_ways(model: Model) -> BothWays | None:
    complete = model.of_design("did") & model.readings.seen[:, START]
    if not complete.any():
        return None
    ways = (_pooled(model, readings, complete) for readings in ([EFFECT], [EFFECT, START], [START]))
    return BothWays(int(complete.sum()), *ways)


def _pooled(model: Model, readings: list[int], chosen: Flags) -> RandomEffects:
    """Of the sum of these readings."""
    contrast = np.eye(3)[readings].sum(axis=0)
    variances = model.readings.covariance(model.settings.assumed_rho) @ contrast @ contrast
    return reml((model.signs * (model.readings.values @ contrast))[chosen], np.sqrt(variances[chosen]))


def reml(values: Floats, errors: Floats) -> RandomEffects:
    """Inverse-variance pooling, with the between-study SD by restricted maximum likelihood."""

    def deviance(tau: float) -> float:
        weights = 1 / (errors**2 + tau**2)
        residuals = values - np.average(values, weights=weights)
        return float(weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum()))

    tau = 0.0
    if (span := float(np.ptp(values))) > 0:
        # The deviance can have two dips, so a grid finds the deeper before it is refined.
        grid = span * np.append(0, np.geomspace(1e-5, 2, 60))
        best = int(np.argmin([deviance(candidate) for candidate in grid]))
        bounds = (grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)])
        tau = float(minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-8 * span}).x)
    weights = 1 / (errors**2 + tau**2)
    return RandomEffects(
        float(np.average(values, weights=weights)), weights.sum() ** -0.5, tau, weights / weights.sum()
    )
