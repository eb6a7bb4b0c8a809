"""The likelihood in NumPy, with every study's own θ, β and γ integrated out. Arrays are (K, N).

A study's density factorises as p(start) · p(trend | start) · p(effect | start, trend). The first two do not
involve the mean effect, and the last is that of an ordinary meta-analysis of corrected estimates.
"""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.model import Model
from metadid_core.model.quadrature import Ratio, expected_rho, log_sum_exp, positive_mode, student_mixture
from metadid_core.model.readings import START, TREND

LOG_2PI = np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Corrected:
    """What each study says about its mean effect, given all the other population parameters."""

    estimate: Floats  # the effect reading less trend and imbalance; linearised for a ratio
    variance: Floats  # of that estimate, apart from τθ²
    side_density: Floats  # log density of the trend and start readings
    ratio: Ratio  # the exact form, for the studies in `Model.is_ratio`
    ratio_mean: Floats  # their μγ
    ratio_variance: Floats  # their var(θ + γ | β), apart from τθ²


def log_normal(residual: Floats, variance: Floats) -> Floats:
    return -0.5 * (residual**2 / variance + np.log(variance) + LOG_2PI)


def pool_moments(model: Model, draws: Draws, pool_of: Indices) -> tuple[Floats, Floats]:
    """Mean and SD of each study's pool. The appended zeros are those of a study with NO_POOL."""
    pools, zero = model.population.pools, np.zeros_like(draws["treatment_effect_sd"])
    means = np.array([*(draws[name] for name in pools), zero])
    sds = np.array([*(draws[pool.spread] for pool in pools.values()), zero])
    return means[pool_of], sds[pool_of]


def missing_rho(model: Model, draws: Draws) -> Floats:
    """The correlation of studies that give none: (N,) if it is learned, else (1,)."""
    if "rho_mean" in model.population.pools:
        return expected_rho(draws["rho_mean"], draws["rho_sd"])
    return np.array([model.settings.assumed_rho])


def correct(model: Model, draws: Draws) -> Corrected:
    y1, y2, y3 = model.readings.values.T[:, :, None]
    _, sees_trend, sees_start = model.readings.seen.T[:, :, None].astype(float)
    powers = missing_rho(model, draws) ** np.arange(3)[:, None]
    s11, s12, s13, s22, s23, s33 = model.readings.covariance_terms.T[np.triu_indices(3)] @ powers

    trend, trend_sd = pool_moments(model, draws, model.population.trend_pool)
    start, start_sd = pool_moments(model, draws, model.population.start_pool)
    trend += model.trend_shifts[:, None]
    trend_variance, start_variance = trend_sd**2, start_sd**2
    link = draws.get("effect_trend_correlation", 0.0) * draws["treatment_effect_sd"] * trend_sd
    link *= model.signs[:, None]  # now cov(θ, β)

    # Condition on the start reading, then on the trend reading.
    e3, v3 = y3 - sees_start * start, s33 + sees_start * start_variance
    k13, k23 = s13 / v3, s23 / v3
    e2, v2 = y2 - sees_trend * trend - k23 * e3, s22 + sees_trend * trend_variance - k23 * s23
    v12 = s12 + sees_trend * link - k13 * s23
    k12 = v12 / v2
    sides = model.readings.seen[:, [TREND, START]].sum(axis=1, keepdims=True)
    side_density = -0.5 * (e3**2 / v3 + e2**2 / v2 + np.log(v2 * v3) + sides * LOG_2PI)
    estimate, variance = y1 - k13 * e3 - k12 * e2, s11 - k13 * s13 - k12 * v12

    # Studies that did not measure their trend or imbalance take the population's.
    pp, rct, i = model.adds_trend, model.adds_imbalance, model.is_ratio
    estimate[pp] -= trend[pp]
    variance[pp] += trend_variance[pp] + 2 * link[pp]
    estimate[rct] -= start[rct]
    variance[rct] += start_variance[rct]

    ratio = Ratio(y1[i], s11[i], 1 + trend[i], trend_variance[i], link[i] / trend_variance[i])
    ratio_variance = start_variance[i] - ratio.slope * link[i]
    w = positive_mode(ratio.w_mean, ratio.w_variance, 1)
    estimate[i] = ratio.y * w - ratio.slope * (w - ratio.w_mean) - start[i]
    variance[i] = ratio_variance + s11[i] * w**2 + (ratio.y - ratio.slope) ** 2 * ratio.w_variance
    return Corrected(estimate, variance, side_density, ratio, start[i], ratio_variance)


def effect_terms(model: Model, draws: Draws, corrected: Corrected) -> tuple[Floats, Floats]:
    """The effect reading's log density for each component of the heterogeneity, (J, K, N), and their variances.

    Normal heterogeneity has one component; a Student-t is a weighted sum of several.
    """
    tau = draws["treatment_effect_sd"]
    inflation, log_weights = student_mixture(draws["nu"]) if "nu" in draws else np.array([[[1.0]], [[0.0]]])
    variances = inflation * tau**2
    mean = model.signs[:, None] * model.regression.mean(draws)
    terms = log_normal(corrected.estimate - mean, corrected.variance + variances[:, None])
    if model.is_ratio.any():
        total = mean[model.is_ratio] + corrected.ratio_mean
        for term, variance in zip(terms, variances, strict=True):
            term[model.is_ratio] = corrected.ratio.log_density(total, corrected.ratio_variance + variance)
    return terms + log_weights[:, None], variances


def study_log_likelihood(model: Model, draws: Draws, corrected: Corrected | None = None) -> Floats:
    """The log density of each study's readings."""
    corrected = corrected or correct(model, draws)
    terms, _ = effect_terms(model, draws, corrected)
    return corrected.side_density + (terms[0] if len(terms) == 1 else log_sum_exp(terms))


def log_posterior(model: Model, draws: Draws, corrected: Corrected | None = None) -> Floats:
    """Up to a constant, (N,)."""
    total = study_log_likelihood(model, draws, corrected).sum(axis=0)
    if reported := model.population.pools.get("rho_mean"):
        residuals = reported.values[:, None] - draws["rho_mean"]
        total += log_normal(residuals, reported.variances[:, None] + draws["rho_sd"] ** 2).sum(axis=0)
    for name, prior in model.priors.items():
        total += prior.log_density(draws[name])
    return total
