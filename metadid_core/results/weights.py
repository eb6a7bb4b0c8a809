"""How much each study counts towards the pooled effect."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.generative import marginal_covariance
from metadid_core.model.population import THETA
from metadid_core.results.fit import Fit


def study_weights(fit: Fit) -> Floats:
    """How far the pooled effect moves with each study's effect, as shares that total 1.

    It is the least squares problem for all the locations at once, with every other parameter at its median.
    """
    model, median = fit.model, fit.medians
    (V,), effect = marginal_covariance(model, median), model.blocks.loadings[..., THETA]
    if "nu" in median:  # under a Student-t an outlier has a wider spread of its own
        distance = ((fit.study_draws() - model.regression.mean(median)) ** 2).mean(axis=1)
        own = median["treatment_effect_sd"] ** 2 * (1 - median.get("effect_trend_correlation", 0.0) ** 2)
        extra = own * (distance / median["treatment_effect_sd"] ** 2 - 1) / (median["nu"] + 1)
        V = V + extra[:, None, None] * effect[:, :, None] * effect[:, None, :]

    multiplier, X = model.regression.multiplier(median), model.blocks.X.copy()
    X[..., : len(model.regression.coefficients)] *= multiplier[..., None]
    weighted = np.linalg.solve(V, X).mT
    information = (weighted @ X).sum(axis=0) + np.diag([prior.sd**-2 for prior in model.locations.values()])
    pulls = np.matvec(weighted, effect * model.signs[:, None] * multiplier)
    weights = pulls @ np.linalg.inv(information)[0]
    return weights / weights.sum()
