"""The values that a prior allows."""

import numpy as np
from scipy import stats

from metadid_core.model.distributions import LKJ, Beta, Cauchy, Gamma, LogNormal, Normal, Prior
from metadid_core.model.estimate import Estimate, tails
from metadid_core.model.model import prior_name
from metadid_core.model.priors import is_spread


def lower_bound(parameter: str) -> float:
    """Return the least value that a parameter can take."""
    bounds = {"nu": 2.0, "multiplier": 0.0, "lkj_eta": -1.0}
    return 0.0 if is_spread(parameter) else bounds.get(prior_name(parameter), -np.inf)


def prior_interval(prior: Prior, parameter: str, level: float) -> Estimate:
    """Return a prior's median and central interval, truncated to the values that the parameter can take."""
    p = np.array(tails(level))
    match prior:
        case Normal() if is_spread(parameter):
            points = stats.truncnorm.ppf(p, -prior.mean / prior.sd, np.inf, prior.mean, prior.sd)
        case Normal():
            points = stats.norm.ppf(p, prior.mean, prior.sd)
        case Cauchy():
            points = prior.scale * np.tan(np.pi / 2 * p)
        case LogNormal():
            points = np.exp(stats.norm.ppf(p, prior.meanlog, prior.sdlog))
        case Gamma():
            above_two = stats.gamma.sf(2, prior.shape, scale=1 / prior.rate)
            points = stats.gamma.isf((1 - p) * above_two, prior.shape, scale=1 / prior.rate)
        case LKJ():
            points = 2 * stats.beta.ppf(p, prior.eta, prior.eta + prior.lean) - 1
        case Beta():
            points = stats.beta.ppf(p, prior.a, prior.b)
    return Estimate(*points.tolist())
