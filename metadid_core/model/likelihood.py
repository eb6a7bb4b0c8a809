"""The log density of each block in NumPy, by the same steps as stan/metadid.stan.

It follows "One likelihood" in docs/model.md. Draws run along the last axis.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.special import ndtr

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.blocks import ROW_RELATIONS, Batch
from metadid_core.model.model import Model
from metadid_core.model.packed_matrices import Precision, dot, outer, precision_of
from metadid_core.model.random_effects import BETA, OVERDISPERSION, SHARES, SPREADS, START_SHARE, THETA
from metadid_core.model.regression import GAP

LOG_2PI = np.log(2 * np.pi)
# Equal steps in log λ, reaching far to the left, where the variances are large enough to explain outliers.
MIXING_STEPS = 1.1 * np.arange(-11, 3)
# Gauss-Hermite, for a ratio's divisor
NODES, NODE_WEIGHTS = np.reshape([[-(3**0.5), 0, 3**0.5], [1 / 6, 4 / 6, 1 / 6]], (2, 3, 1, 1))
_NODE_FACTORS = NODE_WEIGHTS * np.exp(0.5 * NODES**2)  # for an integrand that brings its own normal density
# For each kinship, which of the two rows' sources are one and the same
_SAME = np.array([(trend and start, trend, start, start) for trend, start in ROW_RELATIONS])[:, None, :, None]


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """Draws of every parameter but the coefficients. Given these, the model is linear and normal, or nearly so."""

    model: Model
    draws: Draws

    @cached_property
    def root(self) -> Floats:
        """A square root of G, (L, L, N), which turns independent standard normals into a row's random effects.

        θ takes the part of its variance that is correlated with β from β's normal, and the rest from its own.
        """
        root = np.zeros((len(SPREADS), len(SPREADS), len(self.draws[SPREADS[THETA]])))
        for value, name in enumerate(SPREADS):
            root[value, value] = self.draws.get(name, 0.0)
        r = self.draws.get("effect_trend_correlation", 0.0)
        root[THETA, BETA] = r * root[THETA, THETA]
        root[THETA, THETA] *= np.sqrt(1 - r**2)
        return root

    @cached_property
    def shares(self) -> Floats:
        """The share of each random effect's variance that is common to a study's rows, (L, N)."""
        shares = np.full(self.root.shape[1:], START_SHARE)
        shares[THETA], shares[BETA] = (self.draws.get(name, 1.0) for name in SHARES)
        return shares

    @cached_property
    def between_rows(self) -> Floats:
        """The covariance G between two rows of a study, for each way in which they can be related, (4, L, L, N)."""
        single = SHARES[THETA] not in self.draws  # such rows have only the last
        common = self.root[None] if single else self.root * np.where(_SAME, 1, self.shares)
        return np.einsum("cisn,jsn->cijn", common, self.root)

    @property
    def G(self) -> Floats:
        """The covariance of one row's random effects, (L, L, N)."""
        return self.between_rows[-1]

    @cached_property
    def gap_sd(self) -> Floats:
        """The prior SD of the uncontrolled studies' extra trend: `pp_trend_discrepancy` times the SD of θ + β."""
        return self.model.settings.pp_trend_discrepancy * np.hypot(*(self.root[THETA] + self.root[BETA])[:2])

    @cached_property
    def prior_precision(self) -> Floats:
        """The precision matrix, (P, P), of the coefficients' prior. There must be only one draw."""
        priors = self.model.coefficients.items()
        sds = [self.gap_sd.item() if name == GAP else prior.sd for name, prior in priors]
        root = self.model.prior_whitening / sds
        return root.T @ root

    @cached_property
    def multipliers(self) -> Floats | None:
        """The multiplier of each row's mean effect, (K, N), or None if there are none."""
        regression = self.model.regression
        return regression.multiplier(self.draws) if regression.multipliers else None

    @cached_property
    def tails(self) -> tuple[Floats, Floats] | None:
        """The Student-t effect as a mixture of normals: what each adds to τθ², and its log weight, (J, N)."""
        if "nu" not in self.draws:
            return None
        inflation, log_shares = student_mixture(self.draws["nu"])
        return self.root[THETA, THETA] ** 2 * self.shares[THETA] * (inflation - 1), log_shares


def student_mixture(nu: Floats) -> tuple[Floats, Floats]:
    """Approximate a Student-t by normals with variance 1/λ, λ ~ Gamma(ν/2, ν/2). Returns each 1/λ and its log
    weight.
    """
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


def covariance(batch: Batch, hyper: Hyperparameters, divisors: Floats) -> Floats:
    """The marginal covariance S + Z G Zᵀ + σ² D Dᵀ of each block, as lower triangles, (T, k, N).

    A ratio's sampling error is scaled by its mean divisor in `divisors`, (R, k, N).
    """
    ZZ, used = batch.ZZ
    G = hyper.between_rows
    entries = (ZZ @ G.reshape(-1, G.shape[-1])[used]).reshape(*batch.S.shape, -1)
    entries += batch.S[:, :, None] * (outer(divisors) if batch.is_ratio else 1)
    if batch.DD is not None:
        entries += batch.DD[:, :, None] * hyper.draws[OVERDISPERSION] ** 2
    return entries


def expected(batch: Batch, hyper: Hyperparameters, coefficients: Floats) -> Floats:
    """The mean X b of each contrast, with each row's mean effect scaled by its multipliers, (R, k, N)."""
    if hyper.multipliers is None:
        return batch.X @ coefficients
    count = len(hyper.model.regression.coefficients)
    effect = batch.X[..., :count] @ coefficients[:count]
    return hyper.multipliers[batch.rows] * effect + batch.X[..., count:] @ coefficients[count:]


class HeavyTails:
    """The correction to a batch's normal density when study effects follow a Student-t distribution."""

    def __init__(self, batch: Batch, hyper: Hyperparameters, precision: Precision) -> None:
        assert hyper.tails is not None
        self._additions, self._log_shares = (values[:, None] for values in hyper.tails)
        self.effect = batch.Z[:, :, THETA, None]
        self.pull = precision.times(self.effect)
        self.information = dot(self.effect, self.pull)

    @cached_property
    def _narrowing(self) -> Floats:
        """The factor by which each normal of the mixture reduces the information on the effect, (J, k, N)."""
        widening = self._additions * self.information
        widening += 1  # in place, here and below, since these are the largest arrays of a fit
        return np.divide(1, widening, out=widening)

    @cached_property
    def _heights(self) -> Floats:
        """Return each mixture component's prior weight times its relative normalising constant, (J, k, N)."""
        heights = np.sqrt(self._narrowing)
        return np.multiply(heights, np.exp(self._log_shares), out=heights)

    def weigh(self, residual: Floats) -> tuple[Floats, Floats]:
        """Return what the tails add to each block's log density, and each normal's unscaled posterior weight."""
        half_misfit, widest = 0.5 * dot(self.pull, residual) ** 2 / self.information, self._narrowing[0]
        shares = widest - self._narrowing  # measured from the widest, so none overflows
        shares *= half_misfit
        np.multiply(np.exp(shares, out=shares), self._heights, out=shares)
        return half_misfit * (1 - widest) + np.log(shares.sum(axis=0)), shares

    def extra_variance(self, shares: Floats) -> Floats:
        """The single addition to the effect's variance that gives the same precision as the weighted mixture."""
        return (shares.sum(axis=0) / np.einsum("jkn,jkn->kn", shares, self._narrowing) - 1) / self.information


def positive_share(mean: Floats, sd: Floats) -> Floats:
    """The factor that confines quadrature over a normal divisor w to w > 0: E[max(w, 0)] over the nodes' sum for
    E|w|.
    """
    share = np.ones_like(mean)
    if (near := mean <= 5 * sd).any():
        z = mean[near] / sd[near]
        by_nodes = (NODE_WEIGHTS[:, 0] * np.abs(z + NODES[:, 0])).sum(axis=0)
        share[near] = (z * ndtr(z) + np.exp(-0.5 * (z**2 + LOG_2PI))) / by_nodes
    return share


def deviance(residual: Floats, precision: Precision) -> Floats:
    """rᵀV⁻¹r + log det V for each block's residual r."""
    return precision.squared_distance(residual) + precision.log_determinant


def normal_density(residual: Floats, precision: Precision) -> Floats:
    """The multivariate normal log density of each block's residual."""
    return -0.5 * (deviance(residual, precision) + len(residual) * LOG_2PI)


class RatioDensity:
    """The log density of blocks that contain post-only percentages, which are divided by w = 1 + β.

    The normal block omits the Jacobian w, and scales the sampling error by the mean of w. Both are restored by
    quadrature over t, the standard score of the ratios' average trend.
    """

    def __init__(self, block: "BlockDensity", residual: Floats, V: Floats, precision: Precision) -> None:
        batch, hyper, divisors = block.batch, block.hyper, block.divisors
        alike = hyper.shares[BETA] + (1 - hyper.shares[BETA]) * batch.same_trend
        self.spread = spread = np.sqrt(hyper.G[BETA, BETA] * batch.over_ratios(alike))
        with_t, S = batch.Z @ hyper.G[:, BETA] * (alike / spread), batch.S[..., None]
        self.gains = precision.times(with_t)
        t_mean, t_sd = dot(self.gains, residual), np.sqrt(1 - dot(self.gains, with_t))
        noiseless = V - outer(with_t) - S * outer(divisors)

        t = t_mean + NODES * t_sd  # (3, k, N), which the contrasts' arrays make room for
        w = divisors[:, None] + (batch.divisor_signs[..., None] * spread)[:, None] * t
        given = outer(w)
        given *= S[:, None]  # in place, since this is the largest array of a fit
        given += noiseless[:, None]
        misfit = deviance(residual[:, None] - with_t[:, None] * t, precision_of(given)) + t**2
        least = misfit.min(axis=0)
        masses = np.exp(-0.5 * (misfit - least)) * np.abs(reduce(np.multiply, w)) * _NODE_FACTORS
        # No divisor is negative, though a node's may be.
        positive = positive_share(batch.over_ratios(divisors) + spread * t_mean, spread * t_sd)
        self.log_density = np.log(masses.sum(axis=0) * t_sd * positive) - 0.5 * (least + len(w) * LOG_2PI)
        self._masses, self._t_sd = masses, t_sd

    @property
    def tilt(self) -> Floats:
        """How far the ratios move the mean of t from its mean in the normal block, divided by its variance."""
        return (NODES * self._masses).sum(axis=0) / self._masses.sum(axis=0) / self._t_sd


@dataclass(frozen=True, eq=False)
class BlockDensity:
    """The density of one batch as a function of the coefficients. `divisors` matter only to ratios."""

    batch: Batch
    hyper: Hyperparameters
    divisors: Floats

    @classmethod
    def at(cls, batch: Batch, hyper: Hyperparameters, coefficients: Floats) -> "BlockDensity":
        """The batch's density, with the ratios' mean divisors evaluated at these coefficients."""
        return cls(batch, hyper, 1 + batch.divisor_X @ coefficients)

    @cached_property
    def V(self) -> Floats:
        """The marginal covariance of each block, as lower triangles."""
        return covariance(self.batch, self.hyper, self.divisors)

    @cached_property
    def precision(self) -> Precision:
        """The inverse and log determinant of each block's covariance."""
        return precision_of(self.V)

    @cached_property
    def tails(self) -> HeavyTails:
        """The correction for Student-t effects."""
        return HeavyTails(self.batch, self.hyper, self.precision)

    def residual(self, coefficients: Floats) -> Floats:
        """The observed contrasts less their means, (R, k, N)."""
        return self.batch.y[:, :, None] - expected(self.batch, self.hyper, coefficients)

    def log(self, coefficients: Floats) -> Floats:
        """The log density of each block's contrasts, (k, N)."""
        batch, V, precision, residual = self.batch, self.V, self.precision, self.residual(coefficients)

        if not batch.is_ratio:
            density = normal_density(residual, precision)
            return density + self.tails.weigh(residual)[0] if self.hyper.tails else density
        if not self.hyper.tails:
            return RatioDensity(self, residual, V, precision).log_density

        # With both, the ratios are those of the one normal block that an outlier has widened.
        added, shares = self.tails.weigh(residual)
        V = V + self.tails.extra_variance(shares) * outer(self.tails.effect)
        wider = precision_of(V)
        ratios = RatioDensity(self, residual, V, wider).log_density
        return normal_density(residual, precision) + added + ratios - normal_density(residual, wider)


def block_log_likelihood(model: Model, draws: Draws) -> Floats:
    """The log likelihood of each block under each draw, (B, N)."""
    hyper, coefficients = (
        Hyperparameters(model, draws),
        np.array([draws[name] for name in model.coefficients]),
    )
    densities = np.empty((len(model.grouping.members), coefficients.shape[1]))
    for batch in model.blocks.batches:
        densities[batch.blocks] = BlockDensity.at(batch, hyper, coefficients).log(coefficients)
    return densities
