"""The three one-dimensional integrals that have no closed form. Nodes run along a new first axis."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from metadid_core.model.arrays import Floats

NODES, _WEIGHTS = hermegauss(5)
WEIGHTS = _WEIGHTS / _WEIGHTS.sum()

# Equal steps in log λ, reaching far to the left, where outliers find their explanation.
MIXING_STEPS = 1.1 * np.arange(-11, 3)


def log_sum_exp(terms: Floats) -> Floats:
    """Over the first axis. SciPy's is several times slower, and this is the innermost loop."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


def expected_rho(mean: Floats, sd: Floats) -> Floats:
    """E[tanh z] for a normal Fisher z."""
    return WEIGHTS @ np.tanh(mean + sd * NODES[:, None])


def student_mixture(nu: Floats) -> tuple[Floats, Floats]:
    """A Student-t as normals with variance τ²/λ, λ ~ Gamma(ν/2, ν/2): nodes of 1/λ and their log weights."""
    log_lambda = MIXING_STEPS[:, None] * np.sqrt(2 / nu)
    log_weights = nu / 2 * (log_lambda - np.exp(log_lambda))
    return np.exp(-log_lambda), log_weights - log_sum_exp(log_weights)


def positive_mode(mean: Floats, variance: Floats, power: int) -> Floats:
    """Where wᵖ · Normal(w | mean, variance) peaks on w > 0."""
    return (mean + np.sqrt(mean**2 + 4 * power * variance)) / 2


@dataclass(frozen=True, eq=False)
class Ratio:
    """A post-only reading on the relative scale: y = (θ + γ)/w + error, where w = 1 + β > 0."""

    y: Floats
    error_variance: Floats
    w_mean: Floats
    w_variance: Floats
    slope: Floats  # of θ on β

    def log_terms(self, mean: Floats, variance: Floats, nodes: Floats) -> tuple[Floats, Floats]:
        """The joint log density of y and a standardised log w at `nodes`, and w there.

        `mean` and `variance` are those of θ + γ at the mean w. Nodes follow the peak of the integrand,
        which a large study can make far narrower than the spread of trends.
        """
        gain, goal = self.y - self.slope, mean - self.slope * self.w_mean
        rough = variance + self.error_variance * positive_mode(self.w_mean, self.w_variance, 1) ** 2
        spread = 1 / (1 / self.w_variance + gain**2 / rough)
        peak = positive_mode(spread * (self.w_mean / self.w_variance + gain * goal / rough), spread, 2)
        width = 1 / np.sqrt(2 + peak**2 / spread)

        w = peak * np.exp(width * nodes[:, None, None])
        square = w * w
        total = variance + self.error_variance * square
        misfit = (w - self.w_mean) ** 2 / self.w_variance + (gain * w - goal) ** 2 / total
        scale = np.log(width / (2 * np.pi * np.sqrt(self.w_variance)))
        return 0.5 * (np.log(square * square / total) - misfit) + scale, w

    def log_density(self, mean: Floats, variance: Floats) -> Floats:
        terms, _ = self.log_terms(mean, variance, NODES)
        return log_sum_exp(terms + (np.log(_WEIGHTS) + NODES**2 / 2)[:, None, None])
