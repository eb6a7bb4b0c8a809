"""A quantity with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.mixture import Mixture

#: The posterior of one quantity: a mixture of normals, or equally weighted draws.
Marginal = Mixture | Floats


@dataclass(frozen=True)
class Estimate:
    """A point estimate and the ends of its interval."""

    value: float
    lower: float
    upper: float


def tails(level: float) -> list[float]:
    """The probabilities of the median and of the two ends of the central interval at this level."""
    return [0.5, (1 - level) / 2, (1 + level) / 2]


def quantiles(marginal: Marginal, probabilities: Sequence[float]) -> Floats:
    """The posterior's quantiles at these probabilities."""
    if isinstance(marginal, Mixture):
        return marginal.quantiles(probabilities)
    return np.quantile(marginal, probabilities, axis=-1)


def estimate(marginal: Marginal, level: float) -> Estimate:
    """The posterior median and central interval."""
    return Estimate(*quantiles(marginal, tails(level)).tolist())


def chance_below(marginal: Marginal, x: float) -> float:
    """The posterior probability of a value below `x`."""
    return marginal.below(x) if isinstance(marginal, Mixture) else float(np.mean(marginal < x))


def describe(marginal: Marginal, level: float) -> dict[str, Floats | float]:
    """The mean, SD, interval, and 5%, 50% and 95% quantiles. Draws that come in rows are summarised row by row."""
    q50, lower, upper, q05, q95 = quantiles(marginal, [*tails(level), 0.05, 0.95])
    if isinstance(marginal, Mixture):
        mean, sd = marginal.mean, marginal.sd
    else:
        mean, sd = marginal.mean(axis=-1), marginal.std(axis=-1, ddof=1)
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper, "q05": q05, "q50": q50, "q95": q95}
