"""The model run forwards and backwards for single studies. Arrays are (N, K, 3), over θ, β and γ or readings."""

import numpy as np

from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.likelihood import Corrected, correct, effect_terms, missing_rho, pool_moments
from metadid_core.model.model import Model
from metadid_core.model.quadrature import student_mixture
from metadid_core.model.readings import EFFECT, START, TREND

_GRID = np.linspace(-5, 5, 21)


def thinned(draws: Draws, count: int) -> dict[str, Floats]:
    """At most `count` evenly spaced draws."""
    total = len(draws["treatment_effect_mean"])
    kept = np.linspace(0, total - 1, min(count, total)).astype(int)
    return {name: values[kept] for name, values in draws.items()}


def population_moments(model: Model, draws: Draws, effect_sd: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean of each study's (θ, β, γ), and the lower Cholesky factor of their covariance, (N, K, 3, 3)."""
    trend, trend_sd = pool_moments(model, draws, model.population.trend_pool)
    start, start_sd = pool_moments(model, draws, model.population.start_pool)
    signs = model.signs[:, None]
    mean = np.stack([signs * model.regression.mean(draws), trend + model.trend_shifts[:, None], start])
    r = signs * draws.get("effect_trend_correlation", 0.0)
    root = np.zeros((3, *mean.shape))
    root[EFFECT, EFFECT] = draws["treatment_effect_sd"] if effect_sd is None else effect_sd
    root[TREND, EFFECT], root[TREND, TREND] = r * trend_sd, np.sqrt(1 - r**2) * trend_sd
    root[START, START] = start_sd
    return mean.T, root.transpose(3, 2, 0, 1)


def loadings(model: Model) -> Floats:
    """How each reading depends on θ, β and γ, (K, 3, 3), before a ratio's division by 1 + β."""
    matrix = np.eye(3) * model.readings.seen[:, :, None]
    matrix[:, EFFECT, TREND], matrix[:, EFFECT, START] = model.adds_trend, model.adds_imbalance
    return matrix


def sampling_covariance(model: Model, draws: Draws) -> Floats:
    """(K, 3, 3), with missing correlations at their posterior mean."""
    return model.readings.covariance(float(missing_rho(model, draws).mean()))


def replicate(model: Model, draws: Draws, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """New studies of the same designs, sizes and covariates: their (θ, β, γ), and their readings."""
    effect_sd = None
    if "nu" in draws:
        chi2 = rng.chisquare(draws["nu"], (len(model.studies), len(draws["nu"])))
        effect_sd = draws["treatment_effect_sd"] * np.sqrt(draws["nu"] / chi2)
    mean, root = population_moments(model, draws, effect_sd)
    values = mean + _noise(root, mean.shape, rng)
    for _ in range(20):  # a post-only study exists only where its control mean is positive
        if not (impossible := model.is_ratio & (values[..., TREND] <= -1)).any():
            break
        values[impossible] = mean[impossible] + _noise(root[impossible], mean[impossible].shape, rng)
    readings = np.matvec(loadings(model), values)
    readings[:, model.is_ratio, EFFECT] /= 1 + values[:, model.is_ratio, TREND]
    errors = _noise(np.linalg.cholesky(sampling_covariance(model, draws)), mean.shape, rng)
    return values, (readings + errors) * model.readings.seen


def draw_study_values(model: Model, draws: Draws, rng: np.random.Generator) -> Floats:
    """Each study's own (θ, β, γ), given its readings and the population. What it lacks is 0.

    Given a Student-t's mixing variance and a ratio's β, all is normal: simulate from the population and
    correct by the regression on how far the simulated readings missed the real ones.
    """
    corrected = correct(model, draws)
    effect_variance = np.broadcast_to(draws["treatment_effect_sd"] ** 2, corrected.estimate.shape)
    if "nu" in draws:
        component = _choose(effect_terms(model, draws, corrected)[0], rng)
        effect_variance = effect_variance * np.take_along_axis(student_mixture(draws["nu"])[0], component, 0)
    mean, root = population_moments(model, draws, np.sqrt(effect_variance))

    matrix = np.broadcast_to(loadings(model), root.shape).copy()
    observed = np.broadcast_to(model.readings.values, mean.shape).copy()
    error_root = np.linalg.cholesky(sampling_covariance(model, draws))
    if (i := model.is_ratio).any():
        w = _draw_divisors(corrected, mean[:, i, EFFECT].T, effect_variance[i], rng).T
        matrix[:, i, EFFECT] /= w[..., None]
        # The drawn β acts as an exact trend reading.
        matrix[:, i, TREND, TREND], observed[:, i, TREND], error_root[i, TREND] = 1, w - 1, 0

    simulated = mean + _noise(root, mean.shape, rng)
    missed = observed - np.matvec(matrix, simulated) - _noise(error_root, mean.shape, rng)
    spread = matrix @ root
    total = spread @ spread.mT + error_root @ error_root.mT
    pull = np.linalg.solve(total, missed[..., None])[..., 0]
    return simulated + np.matvec(root, np.vecmat(pull, spread))


def _draw_divisors(corrected: Corrected, mean: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
    """w = 1 + β of each ratio, from a grid over its conditional density."""
    terms, w = corrected.ratio.log_terms(
        mean + corrected.ratio_mean, corrected.ratio_variance + variance, _GRID
    )
    chosen = np.take_along_axis(w, _choose(terms, rng)[None], 0)[0]
    return chosen * (w[1] / w[0]) ** rng.uniform(-0.5, 0.5, chosen.shape)


def _choose(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """One index along the first axis for each of the rest, in proportion to the weights."""
    totals = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    return (totals < rng.random(totals.shape[1:]) * totals[-1]).sum(axis=0)


def _noise(root: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    return np.matvec(root, rng.standard_normal(shape))
