"""The coefficients' posterior given the other parameters, and the sampling coordinates that are built on it.

With normal blocks it is normal, by generalised least squares. Ratios and Student-t effects make it only nearly normal,
so the normal then serves as an approximation and `log_density` gives the exact value. Draws run along the last axis.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, ndtr

from metadid_core.model import (
    BETA,
    EFFECT,
    GAP,
    THETA,
    TREND,
    Batch,
    Draws,
    Flags,
    Floats,
    Model,
    likelihood,
    packed_matrices,
    random_effects,
)

# Student-t regression takes at most this many steps, and stops at one that moves no coefficient by this many SDs.
REWEIGHTINGS, SMALL_STEP = 6, 1.5
# Entries of V × draws in one pass: few enough to stay in the processor's cache, so memory does not grow with N.
PASS = 160_000
# Linux's allocator hands large arrays back to the system after each pass, and fetching them again can triple the time.
# Once it has seen a larger array freed, it keeps that much for reuse. This one's memory is never touched.
np.empty(8 * PASS)
TYPICAL_NU = 10


class Jacobian(NamedTuple):
    """The ratios' Jacobian as a term of the least squares regression.

    Let u be the mean divisor as a multiple of its rough estimate. The Jacobian is about u to the power `ratios`.
    Near a given u, it adds `terms[0]` / u + `terms[1]` / u² to the moments. That u must follow the other parameters,
    since it can exceed 5 in the tail of a posterior that has few controlled studies.
    """

    ratios: float  # each counts by the share of its variation that is not sampling error
    divisor: Floats  # (P + 1,): u is this · [b, −1]
    terms: Floats  # (2, P + 1, P + 1)

    def moments(self, given: "Conditional") -> Floats:
        """Return the moments, (P + 1, P + 1, N), near the mode of u. `given` is the posterior without the Jacobian."""
        mean, sd = given.of_sum(self.divisor[:-1, None])
        half = (mean - self.divisor[-1]) / 2
        # It is kept above a half, since trends that vary widely let the mean divisor be 0 or less.
        u = np.hypot(half + np.sqrt(half**2 + self.ratios * sd**2), 0.5)
        return self.terms.T @ np.array([1 / u, 1 / u**2])


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The parts of the generalised least squares regression that depend only on the data and priors.

    *Moments* are the (P + 1, P + 1) matrix [X y]ᵀ V⁻¹ [X y].
    """

    model: Model

    @cached_property
    def prior(self) -> Floats:
        """The moments of the coefficients' priors, except the gap's prior, which depends on the between-study SDs."""
        mean, sd = np.array([(prior.mean, prior.sd) for prior in self.model.coefficients.values()]).T
        rows = self.model.prior_whitening @ (np.column_stack([np.eye(len(mean)), mean]) / sd[:, None])
        rows = rows[[name != GAP for name in self.model.coefficients]]
        return rows.T @ rows

    def _pool_means(self, contrast: int, rows: Flags) -> Floats:
        """Give each row the mean of a contrast over those of `rows` that have its mean trend."""
        population = self.model.random_effects
        pools = np.equal.outer(population.trend_pool, range(len(population.pools)))
        totals = self.model.blocks.observed[rows, contrast] @ pools[rows]
        return pools @ (totals / np.maximum(pools[rows].sum(axis=0), 1))

    @cached_property
    def divisors(self) -> Floats:
        """A rough estimate of each row's divisor 1 + μβ, from the mean of the observed trends."""
        return np.maximum(1 + self._pool_means(TREND, self.model.blocks.seen[:, TREND]), 0.2)

    @cached_property
    def guide_divisors(self) -> dict[Batch, Floats]:
        """For each batch, the estimated divisors of its ratios, and 1 for its other contrasts, (R, k, 1)."""
        return {
            batch: np.where(batch.divided[:, None], self.divisors[batch.rows], 1)[..., None]
            for batch in self.model.blocks.batches
        }

    @cached_property
    def _ratio_noise(self) -> tuple[Floats, Floats]:
        """Each ratio's distance from the mean of the ratios, and the share of that which is sampling error."""
        blocks, ratios = self.model.blocks, self.model.is_ratio
        distances = blocks.observed[:, EFFECT] - self._pool_means(EFFECT, ratios)
        variances = blocks.S[:, EFFECT, EFFECT]
        if not ratios.any():
            return distances, np.ones(len(distances))
        # The data cannot show that the variance between studies is much less than the squared error of their mean.
        between = max((distances**2 - variances)[ratios].mean(), variances[ratios].mean() / ratios.sum())
        return distances, variances / (variances + between)

    @cached_property
    def tables(self) -> dict[Batch, Floats]:
        """For each batch, [X y], (P + 1, R, k), with each ratio made linear about its value less its likely error.

        In X a ratio's loading on μβ is its observed value, whose error least squares would mistake for information.
        """
        errors, tables = np.multiply(*self._ratio_noise), {}
        for batch, divisors in self.guide_divisors.items():
            corrections = errors[batch.rows, None] * np.dstack([batch.divisor_X, divisors - 1])
            tables[batch] = (np.dstack([batch.X, batch.y]) + corrections).transpose(2, 0, 1)
        return tables

    @cached_property
    def jacobian(self) -> Jacobian:
        """The approximation to the ratios' Jacobian, which is zero if there are no ratios."""
        shares = (1 - self._ratio_noise[1]) * self.model.is_ratio
        rows = np.column_stack([self.model.blocks.means[:, BETA], -np.ones(len(shares))])
        rows *= (shares / self.divisors)[:, None]
        linear, total = np.outer(np.eye(rows.shape[1])[-1], (1 + shares) @ rows), float(shares.sum())
        return Jacobian(total, rows.sum(axis=0) / (total or 1), np.array([linear + linear.T, rows.T @ rows]))

    @cached_property
    def _products(self) -> dict[Batch, Floats]:
        """For each batch of small blocks, the coefficients of the T entries of V⁻¹ in the M entries of the moments.

        Of their axes, (3, M, T, k), the first holds the total, the part from below V's diagonal, and that from above.
        """
        products, (p, q) = {}, packed_matrices.pairs(len(self.prior))[..., None]
        for batch in (batch for batch in self.model.blocks.batches if len(batch.y) <= packed_matrices.SMALL):
            table, (i, j) = self.tables[batch], batch.pairs
            below, above = table[p, i] * table[q, j], table[p, j] * table[q, i] * (i != j)[:, None]
            products[batch] = np.array([below + above, below, above])
        return products

    def table(self, guide: likelihood.BlockDensity) -> Floats:
        """Return a batch's [X y], (P + 1, R, k, N), with the effect's columns scaled by any multipliers."""
        batch, multipliers = guide.batch, guide.hyper.multipliers
        table = self.tables[batch][..., None]
        if multipliers is not None:
            table = table.repeat(multipliers.shape[1], axis=-1)
            table[: len(self.model.regression.coefficients)] *= multipliers[batch.rows]
        return table

    def moments(self, guide: likelihood.BlockDensity) -> Floats:
        """Return one batch's moments, (P + 1, P + 1, N)."""
        if isinstance(guide.precision, packed_matrices.Factors):
            return guide.precision.products(self.table(guide)).sum(axis=0).T
        batch, hyper, precision = guide.batch, guide.hyper, guide.precision.entries
        products, below, above = self._products[batch]
        moments = _contract(products, precision)
        if hyper.multipliers is not None:  # Multipliers scale the effect's columns of X, which come first.
            both, some = packed_matrices.pairs(len(self.prior)) < len(self.model.regression.coefficients)
            first, second = (hyper.multipliers[batch.rows[contrasts]] for contrasts in batch.pairs)
            one, by_second = some & ~both, precision * second
            moments[one] = _contract(below[one], by_second) + _contract(above[one], precision * first)
            moments[both] = _contract(products[both], by_second * first)
        return moments[packed_matrices.places(len(self.prior))]

    def effect_evidence(self, guide: likelihood.BlockDensity) -> Floats:
        """Return each block's evidence on its effect, as one row of [X y] with unit variance, (P + 1, k, N)."""
        weights = guide.tails.pull / np.sqrt(guide.tails.information)
        return np.einsum("prkn,rkn->pkn", self.table(guide), weights)

    @cached_property
    def _pass_size(self) -> int:
        """Return the number of draws to process at once, so that the arrays stay near the processor's cache size."""
        tails = len(likelihood.MIXING_STEPS) if "nu" in self.model.hyperparameters else 0
        width = self.prior.size + max(
            batch.S.size * (len(likelihood.NODES) if batch.is_ratio else 1) + tails * len(batch.blocks)
            for batch in self.model.blocks.batches
        )
        return max(PASS // width, min(2 * PASS // width, 128), 16)  # since NumPy is slow along short rows

    def passes(self, count: int) -> list[slice]:
        """Divide `count` draws into nearly equal slices, each small enough for the processor's cache."""
        size = max(math.ceil(count / max(round(count / self._pass_size), 1)), 1)
        return [slice(start, start + size) for start in range(0, count, size)]


class Conditional:
    """The coefficients' conditional posterior for each of N draws of the other parameters.

    `root`, (P, P, N), is the upper triangular square root of the covariance of its normal approximation.
    """

    def __init__(self, squares: LeastSquares, draws: Draws) -> None:
        model, hyper = squares.model, likelihood.Hyperparameters(squares.model, draws)
        self._moments = squares.prior[:, :, None].repeat(hyper.root.shape[-1], axis=-1)
        self._log_determinant: Floats | float = 0.0
        if GAP in model.coefficients:
            gap = list(model.coefficients).index(GAP)
            self._moments[gap, gap] += 1 / hyper.gap_sd**2
            self._log_determinant = 2 * np.log(hyper.gap_sd)

        # Normal blocks need nothing more than their moments. The others only guide the approximation by theirs.
        self._non_normal: list[likelihood.BlockDensity] = []
        for batch, divisors in squares.guide_divisors.items():
            guide = likelihood.BlockDensity(batch, hyper, divisors)
            if hyper.tails or batch.is_ratio:
                self._non_normal.append(guide)
            else:
                self._moments += squares.moments(guide)
                self._log_determinant += guide.precision.log_determinant.sum(axis=0)
        self._solve(moments := sum(map(squares.moments, self._non_normal), self._moments))
        if squares.jacobian.ratios:
            self._solve(moments := moments + squares.jacobian.moments(self))
        if hyper.tails:
            self._discount_outliers(squares, moments, draws["nu"])

    def _solve(self, moments: Floats) -> None:
        """Store `root` and the whitened mean, which `root` turns into the coefficients' mean, from the moments.

        This is Cholesky's method for all N at once, since LAPACK takes one matrix at a time and stops at a bad one.
        It solves any rows below the precision against the factor, so it turns an identity matrix into `root`.
        """
        size = len(moments) - 1
        table = np.zeros((2 * size + 1, size, moments.shape[-1]))
        table[: size + 1] = moments[:, :-1]
        for j in range(size):
            rows = table[j : j + size + 2]  # The rest are finished, or still zero.
            rows[-1, j] = 1
            column = rows[:, j] - np.einsum("ikn,kn->in", rows[:, :j], rows[0, :j])
            rows[:, j] = column / np.sqrt(column[0])
        self._whitened, self.root = table[size], table[size + 1 :]

    def _discount_outliers(self, squares: LeastSquares, moments: Floats, nu: Floats) -> None:
        """Solve again with less weight on outlying effects, by Student-t regression.

        Each draw stops on its own, so that its result does not depend on the other draws of the pass.
        """
        evidence = np.hstack([squares.effect_evidence(guide) for guide in self._non_normal])
        estimates = self.coefficients(0)
        for _ in range(REWEIGHTINGS):
            misfit = np.einsum("pbn,pn->bn", evidence, _residual_weights(estimates)) ** 2
            lost = 1 - (nu + 1) / (nu + misfit)
            self._solve(moments - np.einsum("pbn,qbn->pqn", lost * evidence, evidence))
            step = self.coefficients(0) - estimates
            if not (moving := (np.abs(step) > SMALL_STEP * self.sds).any(axis=0)).any():
                break
            estimates += step * moving

    def of_sum(self, c: Floats) -> tuple[Floats, Floats]:
        """Return the approximate mean and SD, each (N,), of the linear combination c · b of the coefficients."""
        half = packed_matrices.dot(self.root, c[:, None])
        return packed_matrices.dot(half, self._whitened), np.sqrt(packed_matrices.dot(half, half))

    def covariance_with(self, c: Floats) -> Floats:
        """Return the approximate covariance, (P, N), of each coefficient with the linear combination c · b."""
        return np.einsum("pjn,qjn,qn->pn", self.root, self.root, c)

    def coefficients(self, scores: Floats | float) -> Floats:
        """Return the coefficients, (P, N), at these standard scores of the normal approximation."""
        return np.einsum("pjn,jn->pn", self.root, self._whitened + scores)

    @property
    def sds(self) -> Floats:
        """The approximate SD of each coefficient, (P, N)."""
        return np.sqrt(np.einsum("pjn,pjn->pn", self.root, self.root))

    @property
    def log_volume(self) -> Floats:
        """The log Jacobian determinant, (N,), of the map from standard scores to coefficients."""
        return np.log(self.root.diagonal().T).sum(axis=0)

    def log_density(self, coefficients: Floats) -> Floats:
        """Return the exact log likelihood plus the coefficients' log prior, (N,), up to a constant."""
        weights = _residual_weights(coefficients)
        density = -0.5 * (np.einsum("pqn,pn,qn->n", self._moments, weights, weights) + self._log_determinant)
        for guide in self._non_normal:
            own = (
                likelihood.BlockDensity.at(guide.batch, guide.hyper, coefficients)
                if guide.batch.is_ratio
                else guide
            )
            density += own.log(coefficients).sum(axis=0)
        return density


def _residual_weights(coefficients: Floats) -> Floats:
    """Return the weights of the columns of [X y] that give the residual y − X b, (P + 1, N)."""
    return np.concatenate([-coefficients, np.ones((1, coefficients.shape[1]))])


def _contract(products: Floats, precision: Floats) -> Floats:
    """Sum `products` times `precision` over entries and blocks, giving (M, N)."""
    flat = precision.reshape(-1, precision.shape[-1])
    return products.reshape(-1, len(flat)) @ flat


def evaluate(
    squares: LeastSquares, points: Floats, guide: Floats | None = None
) -> tuple[dict[str, Floats], Floats]:
    """Return the named parameters at `points`, (D, N), and the log posterior density of the points, (N,).

    If `guide`, (2, P, N), is given, it is filled with each coefficient's least squares estimate and standard error.
    """
    model = squares.model
    with np.errstate(all="ignore"):  # far-out points overflow, and rightly get no weight
        draws, density = _shape_parameters(squares, points)
        coefficients = points[len(draws) :].copy()
        for part in squares.passes(points.shape[1]):
            given = Conditional(squares, {name: values[part] for name, values in draws.items()})
            coefficients[:, part] = given.coefficients(coefficients[:, part])
            density[part] += given.log_density(coefficients[:, part]) + given.log_volume
            if guide is not None:
                guide[..., part] = given.coefficients(0), given.sds
    draws |= dict(zip(model.coefficients, coefficients, strict=True))
    return draws, np.where(np.isfinite(density), density, -np.inf)


def shape_density(squares: LeastSquares, shapes: Floats) -> Floats:
    """Approximate the marginal log posterior density, (N,), of the shape parameters' coordinates.

    It is the density with the coefficients at their estimates, which is exact if every block is normal.
    """
    centers = np.zeros((len(squares.model.coefficients), shapes.shape[1]))
    return evaluate(squares, np.vstack([shapes, centers]))[1]


def _shape_parameters(squares: LeastSquares, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """Return the shape parameters at `points`, and the log prior density of their coordinates, (N,)."""
    model, spreads = squares.model, squares.model.random_effects.spreads
    values, log_slopes = _positive(points[: len(spreads)])
    draws = {name: spread.typical * x for (name, spread), x in zip(spreads.items(), values, strict=True)}
    density = log_slopes.sum(axis=0)
    for name, u in zip(list(model.hyperparameters)[len(spreads) :], points[len(spreads) :], strict=False):
        if name == "nu":
            value, log_slope = _positive(u)
            value = 2 + TYPICAL_NU * value
        elif name in model.regression.multipliers:
            value, log_slope = np.exp(u), u
        elif name in random_effects.SHARES:
            value, log_slope = expit(u), log_expit(u) + log_expit(-u)
        else:
            value = np.tanh(u)
            log_slope = np.log1p(-(value**2))
        draws[name] = value
        density += log_slope
    for spread, share, repeats in zip(
        random_effects.SPREADS, random_effects.SHARES, model.grouping.repeats, strict=False
    ):
        if (
            share in draws
        ):  # Studies of many rows fix the variance within them, so that is made the coordinate.
            stretch = (1 - repeats * draws[share]) ** -0.5
            draws[spread] = stretch * draws[spread]
            density += np.log(stretch)
    if (r := draws.get("effect_trend_correlation")) is not None:
        stretch = _stretch(
            draws[random_effects.SPREADS[THETA]],
            draws[random_effects.SPREADS[BETA]],
            r,
            *model.blocks.trend_loading,
        )
        draws |= {
            name: stretch * draws[name]
            for name in (random_effects.SPREADS[THETA], random_effects.SPREADS[BETA])
        }
        density += 2 * np.log(stretch)
    return draws, density + sum(
        prior.log_density(draws[name]) for name, prior in model.hyperparameters.items()
    )


def _stretch(effect_sd: Floats, trend_sd: Floats, r: Floats, loading: float, square: float) -> Floats:
    """Return the factor on both SDs that keeps the variance of observed effects constant as the correlation
    varies.

    Uncontrolled studies determine that variance closely, which would otherwise leave a thin, curved ridge.
    """
    return (1 + 2 * loading * r * effect_sd * trend_sd / (effect_sd**2 + square * trend_sd**2)) ** -0.5


def _positive(u: Floats) -> tuple[Floats, Floats]:
    """Return x = Φ(u)/Φ(−u), and log dx/du. Unlike exp(u), this map gives an SD normal tails on both sides."""
    upper = ndtr(-u)
    return ndtr(u) / upper, -0.5 * u**2 - 2 * np.log(upper)
