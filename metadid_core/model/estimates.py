"""Summaries of a posterior, which is a mixture of normals or a set of draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from metadid_core.model.arrays import Floats, Indices

ENDS = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A weighted mixture of normal distributions."""

    means: Floats
    sds: Floats
    weights: Floats  # total 1

    @property
    def mean(self) -> float:
        """The mixture's mean."""
        return float(self.weights @ self.means)

    @property
    def sd(self) -> float:
        """The mixture's standard deviation."""
        return float(self.weights @ ((self.means - self.mean) ** 2 + self.sds**2)) ** 0.5

    def below(self, x: float) -> float:
        """The probability of a value below `x`."""
        return float(ndtr((x - self.means) / self.sds) @ self.weights)

    def density(self, x: Floats) -> Floats:
        """The probability density at each `x`."""
        z = (x[:, None] - self.means) / self.sds
        return np.exp(-0.5 * z**2) @ (self.weights / self.sds) / np.sqrt(2 * np.pi)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        """Find quantiles by Newton's method on the normal score, which is nearly linear, bisecting if a step
        overshoots.
        """
        goal = ndtri(probabilities)
        own = self.means + goal[:, None] * self.sds
        low, high, x = own.min(axis=1), own.max(axis=1), own @ self.weights
        for _ in range(200):
            score = ndtri(ndtr((x[:, None] - self.means) / self.sds) @ self.weights)
            low, high = np.where(score < goal, x, low), np.where(score > goal, x, high)
            with np.errstate(all="ignore"):
                step = x + (goal - score) * np.exp(-0.5 * score**2) / (np.sqrt(2 * np.pi) * self.density(x))
            x = np.where((low <= step) & (step <= high), step, (low + high) / 2)
            if np.abs(goal - score).max() < 1e-6:
                break
        return x

    @cached_property
    def merged(self) -> "Mixture":
        """An equivalent mixture of some hundreds of components, made by joining those that are nearly alike."""
        rung = np.round(25 * np.log(self.sds))
        place = np.round(4 * (self.means - self.means[self.weights.argmax()]) / np.exp(rung / 25))
        _, cell = np.unique(place * (np.ptp(rung) + 1) + rung, return_inverse=True)
        shares = np.maximum(self.weights, 1e-30)
        weights = np.bincount(cell, shares).astype(float)
        means = np.bincount(cell, shares * self.means) / weights
        variances = np.bincount(cell, shares * (self.sds**2 + (self.means - means[cell]) ** 2)) / weights
        return Mixture(means, np.sqrt(variances), weights)

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        """The ends of the 95% interval in each component's standard scores, (2, N), and the weights' effects on them.

        An effect is how far an end moves, as a share of the interval's width, if the component's probability below it
        changes by 1.
        """
        ends = self.merged.quantiles(ENDS)
        effects = self.weights / (self.merged.density(ends)[:, None] * np.ptp(ends))
        return (ends[:, None] - self.means) / self.sds, effects

    def influence(self) -> Floats:
        """Each component's influence on each end of the 95% interval, (2, N), as a share of the interval's width."""
        scores, effects = self._ends
        return (ndtr(scores) - np.array(ENDS)[:, None]) * effects

    def levers(self) -> Floats:
        """How fast each end moves, (2, N), in widths of the interval for each SD that a component's mean moves."""
        scores, effects = self._ends
        return np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi) * effects


def interval_error(influence: Floats, batches: Indices) -> float:
    """The Monte Carlo error of the 95% interval's less precise end, from the spread between independent batches."""
    totals = np.array([np.bincount(batches, end) for end in influence])
    return float(totals.std(axis=1, ddof=1).max() * np.sqrt(totals.shape[1]))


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


def probability_below(marginal: Marginal, x: float) -> float:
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
