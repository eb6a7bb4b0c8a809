"""How much each study counts towards the pooled effect."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.generative import loadings, population_moments, sampling_covariance
from metadid_core.model.readings import EFFECT, START, TREND
from metadid_core.results.fit import Fit


def study_weights(fit: Fit) -> Floats:
    """How far the pooled effect moves with each study's effect, as shares that total 1.

    It is the least squares problem for all the means at once, with every other parameter at its median.
    """
    model, regression, pools = fit.model, fit.model.regression, fit.model.population.pools
    median, effect_sd = fit.medians, None
    if "nu" in median:  # under a Student-t an outlier has a wider spread of its own
        nu, tau = median["nu"], median["treatment_effect_sd"]
        distance = ((fit.study_draws() - regression.mean(median)) ** 2).mean(axis=1, keepdims=True)
        effect_sd = np.sqrt((nu * tau**2 + distance) / (nu + 1))
    (mean,), (root,) = population_moments(model, median, effect_sd)

    matrix, ratio = loadings(model), model.is_ratio
    w = np.maximum(1 + mean[ratio, TREND], 0.05)  # only a trend that no study measures can reach −100%
    matrix[ratio, EFFECT, TREND] = -(mean[ratio, EFFECT] + mean[ratio, START]) / w
    matrix[ratio, EFFECT] /= w[:, None]
    spread = matrix @ root
    precision = np.linalg.inv(sampling_covariance(model, median) + spread @ spread.mT)

    # How each study's (θ, β, γ) depends on the coefficients and the pools' means.
    factor = model.signs[:, None] * regression.multiplier(median)
    count = len(regression.coefficients)
    means = np.zeros((len(model.studies), 3, count + len(pools)))
    means[:, EFFECT, :count] = factor * regression.design
    means[:, TREND, count:] = model.population.trend_pool[:, None] == np.arange(len(pools))
    means[:, START, count:] = model.population.start_pool[:, None] == np.arange(len(pools))
    design = matrix @ means

    priors = [*regression.coefficients.values(), *(pool.prior for pool in pools.values())]
    information = (design.mT @ precision @ design).sum(axis=0) + np.diag([prior.sd**-2 for prior in priors])
    pulls = np.matvec(design.mT @ precision, matrix[:, :, EFFECT] * factor)
    weights = pulls @ np.linalg.inv(information)[0]
    return weights / weights.sum()
