"""The density of each block in NumPy, by the same steps as stan/metadid.stan. Draws run along the last axis."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, reduce

import numpy as np
from scipy.special import ndtr

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.blocks import Batch
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, SPREADS, THETA

LOG_2PI = np.log(2 * np.pi)
# Equal steps in log λ, reaching far to the left, where outliers find their explanation.
MIXING_STEPS = 1.1 * np.arange(-11, 3)
# Gauss-Hermite, for a ratio's divisor
NODES, NODE_WEIGHTS = np.reshape([[-(3**0.5), 0, 3**0.5], [1, 4, 1]], (2, 3, 1, 1))


@dataclass(frozen=True, eq=False)
class Shape:
    """Every parameter but the locations. Given these, the model is linear and normal, or nearly so."""

    model: Model
    draws: Draws

    @cached_property
    def G(self) -> Floats:
        """The between-study covariance, (L, L, N)."""
        G = np.zeros((len(SPREADS), len(SPREADS), len(self.draws[SPREADS[THETA]])))
        for value, name in enumerate(SPREADS):
            G[value, value] = self.draws.get(name, 0.0) ** 2
        if (r := self.draws.get("effect_trend_correlation")) is not None:
            G[THETA, BETA] = G[BETA, THETA] = r * self.draws[SPREADS[THETA]] * self.draws[SPREADS[BETA]]
        return G

    @cached_property
    def multipliers(self) -> Floats | None:
        """Of each study's mean effect, (K, N)."""
        regression = self.model.regression
        return regression.multiplier(self.draws) if regression.multipliers else None

    @cached_property
    def tails(self) -> tuple[Floats, Floats] | None:
        """A Student-t effect as a mixture of normals: what each adds to τθ², and its log share, (J, N)."""
        if "nu" not in self.draws:
            return None
        inflation, log_shares = student_mixture(self.draws["nu"])
        own_variance = self.G[THETA, THETA] * (1 - self.draws.get("effect_trend_correlation", 0.0) ** 2)
        return own_variance * (inflation - 1), log_shares


def student_mixture(nu: Floats) -> tuple[Floats, Floats]:
    """A Student-t as normals with variance 1/λ, λ ~ Gamma(ν/2, ν/2): nodes of 1/λ and their log shares."""
    log_lambda = MIXING_STEPS[:, None] * np.sqrt(2 / nu)
    log_shares = nu / 2 * (log_lambda - np.exp(log_lambda))
    return np.exp(-log_lambda), log_shares - normalise(log_shares.copy())


def normalise(terms: Floats) -> Floats:
    """Turn log weights along the first axis into shares, in place, and return the log of their total."""
    top = terms.max(axis=0)
    terms -= top
    total = np.exp(terms, out=terms).sum(axis=0)
    terms /= total
    return top + np.log(total)


def covariance(batch: Batch, shape: Shape, divisors: Floats) -> Floats:
    """S + Z G Zᵀ, as lower triangles, (T, k, N). A ratio's noise is scaled by its mean divisor."""
    entries = (batch.ZZ @ shape.G.reshape(batch.ZZ.shape[1], -1)).reshape(*batch.S.shape, -1)
    if not batch.is_ratio:
        return np.add(entries, batch.S[:, :, None], out=entries)
    for entry, sampling, i, j in zip(entries, batch.S[:, :, None], *batch.pairs, strict=True):
        entry += sampling * divisors ** (int(batch.divided[i]) + int(batch.divided[j]))
    return entries


class Precision:
    """The inverses of covariances, as lower triangles; and the covariances' log determinants."""

    def __init__(self, covariances: Floats) -> None:
        self.entries = covariances.copy()
        self.log_determinant = _invert(self.entries, math.isqrt(2 * len(covariances)))

    def times(self, vector: Floats) -> list[Floats]:
        rows = range(len(vector))
        return [dot([self.entries[_place(i, j)] for j in rows], vector) for i in rows]


def dot(a: Floats | list[Floats], b: Floats | list[Floats]) -> Floats:
    """Over the readings of each block."""
    return reduce(np.add, map(np.multiply, a, b))


def expected(batch: Batch, shape: Shape, locations: Floats) -> Floats:
    """X b, with each study's mean effect scaled by its multipliers, (R, k, N)."""
    if shape.multipliers is None:
        return batch.X @ locations
    count = len(shape.model.regression.coefficients)
    effect = batch.X[..., :count] @ locations[:count]
    return shape.multipliers[batch.studies] * effect + batch.X[..., count:] @ locations[count:]


def heavy_tails(shape: Shape, information: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
    """What a Student-t effect adds to a block's log density; the share of each of its normals, (J, k, N); and the
    one addition to the effect's variance that gives their mean precision.

    `information` is uᵀV⁻¹u and `score` uᵀV⁻¹(y − X b), for the loadings u on the study's effect.
    """
    assert shape.tails is not None
    additions, log_shares = (values[:, None] for values in shape.tails)
    half_misfit = 0.5 * score**2 / information
    narrowing = 1 / (1 + additions * information)
    shares = log_shares + 0.5 * np.log(narrowing) - half_misfit * narrowing
    added = half_misfit + normalise(shares)
    return added, shares, (1 / np.einsum("jkn,jkn->kn", shares, narrowing) - 1) / information


def positive_part(mean: Floats, sd: Floats) -> Floats:
    """E[max(w, 0)] for a normal w."""
    if (near := mean <= 6 * sd).any():
        mean, z = mean.copy(), mean[near] / sd[near]
        mean[near] = sd[near] * (z * ndtr(z) + np.exp(-0.5 * (z**2 + LOG_2PI)))
    return mean


def ratio_terms(
    batch: Batch, shape: Shape, residual: Floats, V: Floats, precision: Precision, divisors: Floats
) -> Floats:
    """What the block leaves out of a ratio, given the study's readings: the Jacobian w = 1 + β, and that the
    noise is scaled by this w and not by the mean divisor. The second is averaged over three values of w.
    """
    with_trend, trend_variance = batch.Z @ shape.G[:, BETA], shape.G[BETA, BETA]
    gains = precision.times(with_trend)
    w_mean, w_sd = divisors + dot(gains, residual), np.sqrt(trend_variance - dot(gains, with_trend))
    w = w_mean + NODES * w_sd
    weights = NODE_WEIGHTS * np.abs(w)
    jacobian = positive_part(w_mean, w_sd) / weights.sum(axis=0)

    terms = []
    for i in np.flatnonzero(batch.divided).tolist():
        sampling, slope = batch.S[_place(i, i), :, None], with_trend[i] / trend_variance
        taken = V[_place(i, i)] - slope * with_trend[i]  # the variance given w, in the block
        narrowing = taken / (sampling * w**2 + (taken - sampling * divisors**2))
        gain = (residual[i] + slope * divisors - slope * w) ** 2 * (0.5 / taken) * (1 - narrowing)
        rescaled = np.sqrt(narrowing, out=narrowing) * np.exp(np.minimum(gain, 700, out=gain), out=gain)
        terms.append(np.log(jacobian * np.einsum("gkn,gkn->kn", weights, rescaled)))
    return reduce(np.add, terms)


def batch_log_likelihood(batch: Batch, shape: Shape, locations: Floats) -> Floats:
    """The log density of each study's readings, (k, N)."""
    divisors = 1 + batch.trend_X @ locations
    V = covariance(batch, shape, divisors)
    residual = batch.y[:, :, None] - expected(batch, shape, locations)

    # Each block is normal ...
    precision = Precision(V)
    pull = precision.times(residual)
    density = -0.5 * (dot(residual, pull) + precision.log_determinant + len(residual) * LOG_2PI)

    # ... but for the heavy tails of a Student-t effect, which widen an outlier's covariance ...
    if shape.tails:
        effect = batch.Z[:, :, THETA, None]
        added, _, extra = heavy_tails(shape, dot(effect, precision.times(effect)), dot(effect, pull))
        density += added
        if batch.is_ratio:
            V += extra * effect[batch.pairs[0]] * effect[batch.pairs[1]]
            precision = Precision(V)

    # ... and for the divisor of a ratio.
    if batch.is_ratio:
        density += ratio_terms(batch, shape, residual, V, precision, divisors)
    return density


def study_log_likelihood(model: Model, draws: Draws) -> Floats:
    """(K, N)."""
    shape, locations = Shape(model, draws), np.array([draws[name] for name in model.locations])
    densities = np.empty((len(model.studies), locations.shape[1]))
    for batch in model.blocks.batches:
        densities[batch.studies] = batch_log_likelihood(batch, shape, locations)
    return densities


@cache
def _place(i: int, j: int) -> int:
    """Of an entry of a symmetric matrix, in its lower triangle."""
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


def _invert(triangle: Floats, size: int) -> Floats:
    """Invert symmetric matrices in place by Gauss-Jordan sweeps, and return their log determinants.

    LAPACK would take them one at a time, which for such small ones is many times slower.
    """
    log_pivots = []
    for j in range(size):
        pivot, others = triangle[_place(j, j)], [i for i in range(size) if i != j]
        log_pivots.append(np.log(pivot))
        np.divide(-1, pivot, out=pivot)
        for i in reversed(others):
            gain = triangle[_place(i, j)] * pivot
            for m in others[: others.index(i) + 1]:
                triangle[_place(i, m)] += gain * triangle[_place(m, j)]
            np.negative(gain, out=triangle[_place(i, j)])
    np.negative(triangle, out=triangle)
    return reduce(np.add, log_pivots)
