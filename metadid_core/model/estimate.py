"""A quantity with its interval."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float


def tails(level: float) -> list[float]:
    """The probabilities of the median and of the ends of the central interval."""
    return [0.5, (1 - level) / 2, (1 + level) / 2]


def estimate(draws: Floats, level: float) -> Estimate:
    """The posterior median and central interval."""
    return Estimate(*np.quantile(draws, tails(level)).tolist())


def describe(draws: Floats, level: float) -> dict[str, Floats]:
    """The standard summary of each row of `draws`."""
    q50, lower, upper, q05, q95 = np.quantile(draws, [*tails(level), 0.05, 0.95], axis=1)
    moments = {"mean": draws.mean(axis=1), "sd": draws.std(axis=1, ddof=1)}
    return moments | {"lower": lower, "upper": upper, "q05": q05, "q50": q50, "q95": q95}
