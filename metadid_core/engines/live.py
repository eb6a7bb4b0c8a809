"""The live engine: adaptive importance sampling in NumPy, fast enough to follow a slider.

See "Computation" in docs/model.md. Points are (D, N): N points in the D coordinates of `conditional.py`.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from metadid_core.engines.conditional import LeastSquares, evaluate, shape_density
from metadid_core.engines.posterior import (
    POOLED,
    Diagnostics,
    FitError,
    Posterior,
    Resampled,
    conditional_normals,
)
from metadid_core.engines.proposals import Mode, Proposal, find_modes
from metadid_core.engines.psis import MAX_PARETO_K, effective_size, normalised, pareto_smoothed
from metadid_core.model import BETA, THETA, Draws, Floats, Mixture, Model, interval_error

MIN_ESS = 1000
# The target Monte Carlo error of the pooled interval's ends, as a share of its width.
TARGET_INTERVAL_ERROR = 0.0025
# The number of points drawn at each mode at first, the fewest in a later round, and the most in all.
FIRST_POINTS, ROUND_POINTS, MAX_POINTS = 512, 2048, 50_000
# If this share of the first points is effective, a small top-up suffices: TOP_UP points for each effective point
# that is lacking, rounded up to whole blocks, which keep Sobol points balanced.
GOOD_EFFICIENCY, TOP_UP, SOBOL_BLOCK = 0.2, 1.3, 128
# A fitted mixture's variances are multiplied by this, so that it finds the parts of a tail that have no points yet.
WIDENING = 1.3
# Each Sobol sequence is cut into this many batches, whose disagreement estimates the Monte Carlo error.
BATCHES = 8


class _Pooled(NamedTuple):
    """The pooled effect's mixture, the points behind it, and the Monte Carlo error of its 95% interval."""

    points: Draws
    guide: Floats
    mixture: Mixture
    error: float
    log_influence: Floats  # (N,): each point's influence on the ends of the interval

    def posterior(self, model: Model, diagnostics: Diagnostics) -> Posterior:
        """Return the full posterior, with draws resampled from the weighted points."""
        draws = Resampled(model, self.points, self.mixture.weights)
        return Posterior("live", draws, diagnostics, self.points, self.mixture, self.error, self.guide)


class _Sample:
    """All the points drawn so far, weighted as if they came from the mixture of all the proposals."""

    def __init__(self, squares: LeastSquares) -> None:
        self._squares, model = squares, squares.model
        self._proposals: list[tuple[Proposal, int]] = []
        self._log_posterior = self._proposal_density = np.empty(0)
        self._positions = np.empty(0)  # each point's position in its Sobol sequence, from 0 to 1
        self._guide = np.empty((2, len(model.coefficients), 0))  # least squares estimates and standard errors
        self._draws = {name: np.empty(0) for name in (*model.hyperparameters, *model.coefficients)}
        self.points = np.empty((len(self._draws), 0))

    @property
    def log_weights(self) -> Floats:
        """The log importance weight of each point, (N,), up to a constant."""
        return self._log_posterior - np.log(self._proposal_density)

    def add(self, proposal: Proposal, size: int) -> None:
        """Draw `size` points from the proposal, and evaluate the posterior at them."""
        points = proposal.sample(size, 1000 * self._squares.model.settings.seed + len(self._proposals))
        guide = np.empty((*self._guide.shape[:2], size))
        draws, log_posterior = evaluate(self._squares, points, guide)
        earlier = sum((own * each.density(points) for each, own in self._proposals), np.zeros(size))
        self._proposals.append((proposal, size))
        self.points = np.hstack([self.points, points])
        self._proposal_density = np.append(self._proposal_density, earlier) + size * proposal.density(
            self.points
        )
        self._log_posterior = np.append(self._log_posterior, log_posterior)
        self._positions = np.append(self._positions, np.arange(size) / size)
        self._guide = np.dstack([self._guide, guide])
        self._draws = {name: np.append(self._draws[name], values) for name, values in draws.items()}

    def pooled(self, weights: Floats, wanted_error: float) -> _Pooled:
        """Return the pooled effect's posterior from the first points, which have these weights.

        If the least squares mixture's Monte Carlo error is over `wanted_error`, that mixture is returned uncorrected,
        since it serves only to aim more points.
        """
        chosen = np.flatnonzero(weights > 1e-4 / len(weights))
        points = {name: values[chosen] for name, values in self._draws.items()}
        shares, log_influence = weights[chosen] / weights[chosen].sum(), np.full(len(weights), -np.inf)
        batches = (self._positions[chosen] * BATCHES).astype(np.intp)
        guide = self._guide[..., chosen]
        mixture = Mixture(guide[0, 0], guide[1, 0], shares)
        if (error := interval_error(influence := mixture.influence(), batches)) <= wanted_error:
            mixture = conditional_normals(self._squares, points, {POOLED: 1}, shares, mixture, error)
            error = interval_error(influence := mixture.influence(), batches)
        log_influence[chosen] = np.log(np.hypot(*influence))
        return _Pooled(points, guide, mixture, error, log_influence)


def sample_posterior(model: Model, target_error: float = TARGET_INTERVAL_ERROR) -> Posterior:
    """Fit the model by importance sampling, adding points until the weights are reliable and the interval is steady.

    It is steady when the Monte Carlo error of its ends is at most `target_error` of its width. A target above the usual
    one needs proportionally fewer effective points. At `MAX_POINTS` the last reliable weights are used whatever that
    error. Raises `FitError` if none were reliable.
    """
    squares, min_ess = LeastSquares(model), MIN_ESS * min(1, TARGET_INTERVAL_ERROR / target_error)
    sample, modes = _Sample(squares), posterior_modes(squares)
    for mode in reversed(modes):
        main = Proposal.around(mode, partial(shape_density, squares), len(sample.points))
        sample.add(main, FIRST_POINTS)
    mixture, reliable = Proposal.laplace(modes, len(sample.points)), None
    for attempt in count(1):
        weights, pareto_k = normalised(wanted := sample.log_weights), np.inf
        if attempt > 1 or effective_size(weights) >= min_ess:  # else there is no point in smoothing yet
            weights, pareto_k = pareto_smoothed(wanted)
        drawn, ess, growth = len(weights), effective_size(weights), 0.25
        if ess >= min_ess and pareto_k < MAX_PARETO_K:
            reliable = weights, Diagnostics(ess, attempt, pareto_k=pareto_k)
            if (pooled := sample.pooled(weights, target_error)).error <= target_error:
                return pooled.posterior(model, reliable[1])
            # The bulk has converged, so aim at the ends of the interval, with about as many points as they need.
            wanted = pooled.log_influence
            growth = np.clip((pooled.error / target_error) ** 1.5 - 1, growth, 1)
        elif ess >= min_ess:  # Only the largest weights are at fault, so aim at their share of the variance.
            wanted = 2 * wanted
        if drawn + ROUND_POINTS > MAX_POINTS:
            break
        size = min(2 ** round(math.log2(max(growth * drawn, ROUND_POINTS))), MAX_POINTS - drawn)
        # A mixture that is fitted to few points fits their noise, which makes their weights too small.
        if drawn <= ROUND_POINTS and ess > GOOD_EFFICIENCY * drawn:
            top_up = SOBOL_BLOCK * math.ceil(TOP_UP * (min_ess - ess) / SOBOL_BLOCK)
            sample.add(main := main.refitted(sample.points, wanted), top_up if ess < min_ess else size)
        else:
            mixture = mixture.with_part_at(sample.points[:, wanted.argmax()])  # where points are most lacking
            mixture = mixture.refitted(sample.points, wanted)
            sample.add(replace(mixture, scales=WIDENING * mixture.scales), size)
    if reliable:
        return sample.pooled(reliable[0], np.inf).posterior(model, reliable[1])
    raise FitError(
        f"The live engine did not converge (effective sample size {ess:.0f}, Pareto k {pareto_k:.2f}). "
        "Try Stan, a simpler model or narrower priors."
    )


def posterior_modes(squares: LeastSquares) -> list[Mode]:
    """Find the modes of the approximate posterior of the shape parameters, the one with most mass first.

    They are found only roughly, which is enough to place a proposal.
    """
    # Start from each between-study SD in turn being large, so that it explains any disagreement in the data.
    starts = 1.2 * np.eye(len(squares.model.hyperparameters), len(squares.model.random_effects.spreads))
    if "effect_trend_correlation" in (names := list(squares.model.hyperparameters)):
        # A prior far from the data puts every study's effect and trend on one side, which a correlation explains.
        starts = np.column_stack([starts, starts[:, THETA] + starts[:, BETA]])
        starts[names.index("effect_trend_correlation"), -1] = -2.5
    return find_modes(partial(shape_density, squares), starts, min_gain=0.5)
