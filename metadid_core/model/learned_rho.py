"""The population of pre-post correlations, normal on Fisher's z scale. It is learned before all the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from metadid_core.model.arrays import Floats
from metadid_core.model.distributions import Normal

_GRID = 128
_NODES, _WEIGHTS = hermegauss(15)


@dataclass(frozen=True, eq=False)
class LearnedRho:
    """The posterior of the population of correlations: a grid of its SD, and the normal posterior of its mean at
    each.
    """

    sds: Floats
    probabilities: Floats
    centers: Floats
    errors: Floats

    @cached_property
    def expected(self) -> float:
        """The mean correlation of a new study, which stands in for every missing one."""
        z = self.centers + np.hypot(self.errors, self.sds) * _NODES[:, None]
        return float(_WEIGHTS @ np.tanh(z) @ self.probabilities / _WEIGHTS.sum())

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        """Draw `count` values of the population's mean and SD, on Fisher's z scale."""
        below = self.probabilities.cumsum() - self.probabilities / 2
        sds = np.interp((rng.permutation(count) + 0.5) / count, below, self.sds)
        centers, errors = (np.interp(sds, self.sds, values) for values in (self.centers, self.errors))
        return {"rho_sd": sds, "rho_mean": rng.normal(centers, errors)}


def learn_rho(reports: Iterable[tuple[float, float]], mean_prior: Normal, sd_prior: Normal) -> LearnedRho:
    """Fit the population of correlations to each study's Fisher z and sampling variance, by integration on a grid."""
    z, variances = np.array(list(reports)).T

    def on_grid(edges: Floats) -> LearnedRho:
        sds = (edges[1:] + edges[:-1]) / 2
        weights = 1 / (variances[:, None] + sds**2)
        precision = weights.sum(axis=0) + mean_prior.sd**-2
        centers = (z @ weights + mean_prior.mean / mean_prior.sd**2) / precision
        misfit = (weights * (z[:, None] - centers) ** 2 - np.log(weights)).sum(axis=0) + np.log(precision)
        log_density = mean_prior.log_density(centers) + sd_prior.log_density(sds) - misfit / 2
        mass = np.exp(log_density - log_density.max()) * np.diff(edges)
        return LearnedRho(sds, mass / mass.sum(), centers, precision**-0.5)

    # A wide grid finds the posterior, and a second one resolves it.
    top = max(sd_prior.mean, 0) + 6 * sd_prior.sd + np.ptp(z)
    edges = np.geomspace(1e-4 * min(sd_prior.sd, 0.1), top, _GRID + 1)
    first, last = np.searchsorted(on_grid(edges).probabilities.cumsum(), [1e-4, 1 - 1e-4])
    return on_grid(np.geomspace(edges[max(first - 1, 0)], edges[min(last + 2, _GRID)], _GRID + 1))
