"""The blocks run forwards and backwards, for single studies. Arrays are (N, K, ...)."""

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.likelihood import Shape, heavy_tails, student_mixture
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, SPREADS, THETA


def thinned(draws: Draws, count: int) -> dict[str, Floats]:
    """At most `count` evenly spaced draws."""
    total = len(draws["treatment_effect_mean"])
    kept = np.linspace(0, total - 1, min(count, total)).astype(int)
    return {name: values[kept] for name, values in draws.items()}


def mean_values(model: Model, draws: Draws) -> Floats:
    """The mean of each study's own values, (N, K, L)."""
    means = (model.blocks.means @ np.array([draws[name] for name in model.locations])).transpose(2, 0, 1)
    means[..., THETA] *= model.regression.multiplier(draws).T
    return means + model.blocks.shifts


def sampling_covariance(model: Model, means: Floats) -> Floats:
    """S, with a ratio's noise scaled by its mean divisor, (N, K, R, R)."""
    scale = np.where(model.blocks.divided, 1 + means[..., BETA, None], 1)
    return model.blocks.S * scale[..., :, None] * scale[..., None, :]


def marginal_covariance(model: Model, draws: Draws) -> Floats:
    """S + Z G Zᵀ, (N, K, R, R)."""
    Z, G = model.blocks.Z, Shape(model, draws).G.T[:, None]
    return sampling_covariance(model, mean_values(model, draws)) + Z @ G @ Z.mT


def effect_evidence(model: Model, draws: Draws) -> tuple[Floats, Floats]:
    """What each study says of its effect: how far it lies from its mean, and with what precision, (N, K)."""
    blocks = model.blocks
    effect = blocks.loadings[..., THETA]
    pull = np.linalg.solve(marginal_covariance(model, draws), effect[None, ..., None])[..., 0]
    residual = blocks.readings - np.matvec(blocks.loadings, mean_values(model, draws))
    information = np.vecdot(pull, effect)
    return np.vecdot(pull, residual) / information, information


def replicate(model: Model, draws: Draws, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """New studies of the same designs, sizes and covariates: their own values, and their readings."""
    blocks, means = model.blocks, mean_values(model, draws)
    nu = draws["nu"][:, None] if "nu" in draws else None
    root = _root(model, draws, 1.0 if nu is None else nu / rng.chisquare(nu, means.shape[:2]))
    values = means + _noise(root, means.shape, rng)
    for _ in range(20):  # a ratio exists only where its divisor is positive
        if not (impossible := blocks.divided.any(axis=1) & (values[..., BETA] <= -1)).any():
            break
        values[impossible] = means[impossible] + _noise(root[impossible], means[impossible].shape, rng)
    readings, trend = np.matvec(blocks.loadings, values), values[..., BETA, None]
    readings = np.where(
        blocks.divided, (readings - blocks.loadings[..., BETA] * trend) / (1 + trend), readings
    )
    return values, (readings + _noise(np.linalg.cholesky(blocks.S), readings.shape, rng)) * blocks.seen


def draw_study_values(model: Model, draws: Draws, rng: np.random.Generator) -> Floats:
    """Each study's own values, given its readings and the population. What it lacks is 0.

    Simulate from the population, and correct by the regression on how far the simulated readings missed.
    """
    blocks, means = model.blocks, mean_values(model, draws)
    root = _root(model, draws, _draw_inflation(model, draws, rng) if "nu" in draws else 1.0)
    sampling, spread = sampling_covariance(model, means), blocks.loadings @ root
    simulated = means + _noise(root, means.shape, rng)
    errors = _noise(np.linalg.cholesky(sampling), sampling.shape[:-1], rng)
    missed = blocks.readings - np.matvec(blocks.loadings, simulated) - errors
    pull = np.linalg.solve(sampling + spread @ spread.mT, missed[..., None])[..., 0]
    return simulated + np.matvec(root, np.vecmat(pull, spread))


def _root(model: Model, draws: Draws, inflation: Floats | float) -> Floats:
    """A square root of the covariance of each study's own values, (N, K, L, L).

    θ follows β as far as they are correlated. `inflation` multiplies the variance of the rest of it.
    """
    root = np.zeros((len(draws[SPREADS[THETA]]), len(model.studies), len(SPREADS), len(SPREADS)))
    for value, name in enumerate(SPREADS):
        root[..., value, value] = np.reshape(draws.get(name, 0.0), (-1, 1))
    r = np.reshape(draws.get("effect_trend_correlation", 0.0), (-1, 1))
    root[..., THETA, BETA] = r * root[..., THETA, THETA]
    root[..., THETA, THETA] *= np.sqrt((1 - r**2) * inflation)
    return root * model.blocks.departures[..., None]


def _draw_inflation(model: Model, draws: Draws, rng: np.random.Generator) -> Floats:
    """Which of the Student-t's normals each study's effect came from, as its variance."""
    distance, information = effect_evidence(model, draws)
    _, shares, _ = heavy_tails(Shape(model, draws), information.T, (distance * information).T)
    chosen = (shares.cumsum(axis=0)[:-1] < rng.random(shares.shape[1:])).sum(axis=0)
    return np.take_along_axis(student_mixture(draws["nu"])[0], chosen, 0).T


def _noise(root: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    return np.matvec(root, rng.standard_normal(shape))
