"""The one result type of both engines, and each coefficient's marginal posterior.

A marginal is a mixture, with one conditional normal for each sampled point. This is Rao-Blackwellisation: the mixture
varies far less from seed to seed than the draws do. See "Steady digits" in docs/model.md.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.constants import golden
from scipy.linalg import lstsq

from metadid_core.engines.conditional import Conditional, LeastSquares
from metadid_core.model import (
    FOLLOW_UP_SLOPES,
    THETA,
    Draws,
    Engine,
    Floats,
    Indices,
    Marginal,
    Mixture,
    Model,
    likelihood,
    packed_matrices,
    random_effects,
)

#: The coefficients of a linear combination of coefficients. They may differ from point to point, as multipliers
#: do.
Contrast = Mapping[str, Floats | float]
# The Gauss-Hermite rules that are applied in turn, until one moves a normal by less than SETTLED of its SD.
_RULES, SETTLED = [hermegauss(3), *5 * [hermegauss(7)]], 0.4
# The base size of the pilot sample, and the standard error that predicting the other points may add to the ends of
# the 95% interval, as a share of its width.
PILOT, MAX_ERROR = 32, 0.0008
POOLED, NEW_STUDY = "treatment_effect_mean", "treatment_effect_new"
#: The SD of true effects, in a model where a slope on follow-up or heavy tails make it larger than τθ.
TOTAL_SD = "treatment_effect_total_sd"
DRAWS = 4000


def conditional_normals(
    squares: LeastSquares,
    points: Draws,
    contrast: Contrast,
    weights: Floats,
    guide: Mixture | None = None,
    error: float = 0,
) -> Mixture:
    """Return the posterior of a linear combination of coefficients, with one normal for each weighted point.

    If every block is normal, the means and SDs are the least squares values, which the caller may supply as
    `guide`. Otherwise quadrature corrects those values, less closely if the points have a large Monte Carlo `error`.
    """
    model, count = squares.model, len(weights)
    c = np.empty((len(model.coefficients), count))
    for row, name in enumerate(model.coefficients):
        c[row] = contrast.get(name, 0.0)
    if guide is None:
        parts = [_conditional_at(squares, points, part).of_sum(c[:, part]) for part in squares.passes(count)]
        means, sds = np.hstack(parts)
        guide = Mixture(means, sds, weights)
    if "nu" not in model.hyperparameters and not model.is_ratio.any():
        return guide
    shift, log_stretch = _corrections(squares, points, c, guide, max(MAX_ERROR, 2 / 3 * error))
    return Mixture(guide.means + guide.sds * shift, guide.sds * np.exp(log_stretch), weights)


def _corrections(squares: LeastSquares, points: Draws, c: Floats, guide: Mixture, max_error: float) -> Floats:
    """Return the corrections to each least squares mean (in SDs) and log SD, (2, N).

    They vary smoothly, so they are computed for a pilot sample and predicted for the other points by regression. The
    pilot grows until the interval's ends are accurate enough, or until it is as well to compute them all.
    """
    count, levers = len(guide.weights), guide.levers()
    # A third of the pilot follows the weights, and the rest the points that move each end.
    chances = (guide.weights + (levers / levers.sum(axis=1, keepdims=True)).sum(axis=0)) / 3
    levers /= chances.clip(1e-300)
    x = np.array([np.log(row) if row.min() > 0 else row for row in (guide.sds, *points.values())])
    x -= x.mean(axis=1, keepdims=True)
    x = np.vstack([np.ones(count), np.arcsinh(x / x.std(axis=1, keepdims=True).clip(1e-300))])
    size, quadratic_size = PILOT + 4 * len(x), 3 * len(x) ** 2 // 2
    found, predicted = np.full((2, count), np.nan), np.zeros((2, count))

    def terms(which: slice | Indices) -> Floats:
        """Return the regression's terms at these points. The levers make its errors cancel at each end."""
        own = x[:, which]
        return np.vstack([packed_matrices.outer(own) if size >= quadratic_size else own, levers[:, which]])

    while size < count / 2:
        # Steps of the golden ratio spread the pilot evenly, and a larger pilot includes the smaller.
        pilot = np.searchsorted(np.cumsum(chances), golden * np.arange(1, size + 1) % 1)
        new = np.unique(pilot[np.isnan(found[0, pilot])])
        found[:, new] = _quadrature(squares, points, c, new, predicted)
        slopes, *_ = lstsq(terms(pilot).T, found[:, pilot].T, cond=1e-12, lapack_driver="gelsy")
        for part in squares.passes(count):
            # A far-out point is an extrapolation, so its correction is limited.
            predicted[:, part] = (slopes.T @ terms(part)).clip(-3, 3)
        unexplained = ((found - predicted)[:, pilot] ** 2).sum(axis=0) / (size - len(slopes))
        if size >= (needed := (levers[:, pilot] ** 2 @ unexplained).max() / max_error**2):
            predicted[1] += unexplained.sum() / 2  # The unexplained shifts add to the spread.
            return predicted
        size = int(min(1.2 * needed + 1, quadratic_size if size < quadratic_size else count))
    return _quadrature(squares, points, c, np.arange(count), predicted)


def _conditional_at(squares: LeastSquares, points: Draws, which: slice | Indices) -> Conditional:
    """Return the coefficients' conditional posterior at the chosen points."""
    return Conditional(squares, {name: points[name][which] for name in squares.model.hyperparameters})


def _quadrature(squares: LeastSquares, points: Draws, c: Floats, chosen: Indices, start: Floats) -> Floats:
    """Compute the corrections, (2, chosen), by adaptive Gauss-Hermite quadrature along a line through each point.

    The nodes are first placed by the corrections in `start`, (2, N).
    """
    coefficients = np.array([points[name][chosen] for name in squares.model.coefficients])
    means, sds, drawn = start[0, chosen], np.exp(start[1, chosen]), np.empty(len(chosen))
    unsettled = np.arange(len(chosen))
    for nodes, weights in _RULES:
        moved = np.zeros(len(chosen))
        for part in squares.passes(len(unsettled)):
            own = unsettled[part]
            given, sum_of = _conditional_at(squares, points, chosen[own]), c[:, chosen[own]]
            center, error = given.of_sum(sum_of)
            direction = given.covariance_with(sum_of) / error
            drawn[own] = ((sum_of * coefficients[:, own]).sum(axis=0) - center) / error
            origin, mean, sd = coefficients[:, own] - direction * drawn[own], means[own], sds[own]
            with np.errstate(all="ignore"):
                shares = np.array([given.log_density(origin + direction * (mean + sd * x)) for x in nodes])
            shares = np.fmax(shares, -1e300) + (np.log(weights) + nodes**2 / 2)[:, None]
            likelihood.normalise(shares)
            shift = nodes @ shares
            stretch = np.sqrt(np.maximum(nodes**2 @ shares - shift**2, 0.1))
            means[own], sds[own] = mean + sd * shift, sd * stretch
            moved[own] = np.hypot(shift, np.log(stretch))
        if not len(unsettled := np.flatnonzero(moved > SETTLED)):
            break
    # Where quadrature did not converge, use a narrow normal at the point's own sampled value.
    means[unsettled], sds[unsettled] = drawn[unsettled], sds[unsettled] / 10
    return np.array([means, np.log(sds)])


def in_new_study(pooled: Mixture, hyper: likelihood.Hyperparameters) -> Mixture:
    """Return the predictive distribution of the true effect in a new study, over the studies' follow-up times."""
    extra, log_shares = hyper.tails or np.zeros((2, 1, 1))
    sds = np.sqrt(pooled.sds**2 + hyper.G[THETA, THETA] + hyper.model.follow_up_variance(hyper.draws) + extra)
    return Mixture(
        np.tile(pooled.means, len(sds)), sds.ravel(), (pooled.weights * np.exp(log_shares)).ravel()
    )


class FitError(RuntimeError):
    """No attempt converged, so there is no result to show."""


@dataclass(frozen=True)
class Diagnostics:
    """Evidence of convergence. What does not apply to an engine is None."""

    ess: float  # of the pooled effect
    attempts: int
    pareto_k: float | None = None
    chains: int | None = None
    rhat: float | None = None  # the worst of any parameter
    divergences: int | None = None
    # Whether the live engine's more precise mixture is reported, after Stan's draws confirmed it.
    refined: bool | None = None
    rhat_by_parameter: dict[str, float] = field(default_factory=dict)
    ess_by_parameter: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A fit that converged."""

    engine: Engine
    draws: Draws  # equally weighted; Stan's come chain after chain
    diagnostics: Diagnostics
    points: Draws  # the sampled parameters on which the normals of `pooled` are conditional
    pooled: Mixture  # with one normal, and one weight, for each point
    interval_error: float  # the Monte Carlo error of the ends of its 95% interval, as a share of the width
    guide: Floats | None = None  # (2, P, N): the coefficients' least squares means and SDs, if they are known

    def marginal(self, model: Model, name: str) -> Marginal:
        """Return a parameter's posterior: a mixture for a coefficient or the effect in a new study, and otherwise
        draws.
        """
        if name == POOLED:
            return self.pooled.merged
        if name == NEW_STUDY:
            return in_new_study(self.pooled, likelihood.Hyperparameters(model, self.points)).merged
        if name not in model.coefficients:
            return self.draws[name]
        if self.guide is None:
            return self.of_sum(model, {name: 1})
        means, sds = self.guide[:, list(model.coefficients).index(name)]
        return self.of_sum(model, {name: 1}, Mixture(means, sds, self.pooled.weights))

    def of_sum(self, model: Model, contrast: Contrast, guide: Mixture | None = None) -> Mixture:
        """Return the posterior of a linear combination of coefficients, as a normal mixture."""
        squares = LeastSquares(model)
        return conditional_normals(squares, self.points, contrast, self.pooled.weights, guide).merged

    @property
    def heterogeneity(self) -> Floats:
        """Draws of the SD of true effects across the studies, which is the τ that results report."""
        return self.draws[TOTAL_SD if TOTAL_SD in self.draws else random_effects.SPREADS[THETA]]

    @property
    def nbytes(self) -> int:
        """The approximate size in memory, including draws that have not yet been resampled."""
        count = len(self.pooled.weights)
        return 8 * (len(self.draws) * max(count, DRAWS) + (3 * len(self.points) + 3) * count)


@dataclass(frozen=True, eq=False)
class Resampled(Mapping[str, Floats]):
    """Equally weighted draws from weighted points. They are made on first use, since many screens need none."""

    model: Model
    points: Draws
    weights: Floats

    @cached_property
    def _draws(self) -> Draws:
        """Resample systematically in order of the pooled effect, which adds almost no noise to that effect."""
        order = np.argsort(self.points[POOLED])
        picks = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(DRAWS) + 0.5) / DRAWS)
        kept = np.random.default_rng(self.model.settings.seed).permutation(order[picks])
        return completed(self.model, {name: values[kept] for name, values in self.points.items()})

    def __getitem__(self, name: str) -> Floats:
        return self._draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.model.priors, *_derived(self.model)])

    def __len__(self) -> int:
        return len(self.model.priors) + len(_derived(self.model))


def _derived(model: Model) -> list[str]:
    """Return the names of the quantities that are computed from the model's parameters."""
    exceeds_tau = FOLLOW_UP_SLOPES["covariates"] in model.coefficients or "nu" in model.hyperparameters
    return [TOTAL_SD, NEW_STUDY] if exceeds_tau else [NEW_STUDY]


def completed(model: Model, draws: Draws) -> dict[str, Floats]:
    """Add to an engine's draws the correlations' population, the total SD and the effect in a new study."""
    rng, count = np.random.default_rng([model.settings.seed, 1]), len(draws[POOLED])
    noise = rng.standard_normal(count)
    if "nu" in draws:
        heavy = random_effects.heavy_share(draws)
        noise = np.sqrt(1 - heavy) * noise + np.sqrt(heavy) * rng.standard_t(draws["nu"])
    every = {**draws, **(model.learned_rho.draws(count, rng) if model.learned_rho else {})}
    new = draws[POOLED] + draws["treatment_effect_sd"] * noise
    new += np.sqrt(model.follow_up_variance(draws)) * rng.standard_normal(count)
    every |= {TOTAL_SD: model.heterogeneity(draws), NEW_STUDY: new}
    return {name: every[name] for name in (*model.priors, *_derived(model))}
