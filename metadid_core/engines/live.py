"""The live engine: adaptive importance sampling in NumPy, fast enough to follow a slider.

See "Computation" in docs/model.md. Points are (D, N): N points in the D coordinates of `conditional.py`.
"""

import math
from collections.abc import Iterable, Mapping
from functools import partial, reduce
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
from metadid_core.engines.proposals import (
    Mode,
    Proposal,
    ScoredPoints,
    ScoreTransform,
    find_modes,
    local_proposals,
)
from metadid_core.engines.psis import MAX_PARETO_K, effective_size, normalised, pareto_smoothed
from metadid_core.model import Draws, Flags, Floats, Mixture, Model, interval_error

MIN_ESS = 1000
# The target Monte Carlo error of the pooled interval's ends, as a share of its width.
TARGET_INTERVAL_ERROR = 0.0025
# The number of points drawn at each mode at first, and in each later round from the main proposal and from
# each local proposal.
FIRST_POINTS, ROUND_POINTS, LOCAL_POINTS = 512, 2048, 256
# If this share of the points is effective, a small top-up suffices: TOP_UP points for each effective point
# that is lacking, rounded up to whole blocks, which keep Sobol points balanced.
GOOD_EFFICIENCY, TOP_UP, SOBOL_BLOCK = 0.2, 1.3, 128
LOCAL_PROPOSALS, ATTEMPTS = 4, 17
# Each Sobol sequence is cut into this many batches, whose disagreement estimates the Monte Carlo error.
BATCHES = 8


class _Sample:
    """All the points drawn so far, weighted as if they came from the mixture of all the proposals."""

    def __init__(self, squares: LeastSquares) -> None:
        self._squares, model = squares, squares.model
        self._proposals: list[tuple[Proposal, int]] = []
        self._log_posterior = self._log_mixture = np.empty(0)
        self._positions = np.empty(0)  # each point's position in its Sobol sequence, from 0 to 1
        # The pooled effect's mean and SD at each point: by least squares, and corrected (NaN until needed).
        self._guide = self._normals = np.empty((2, 0))
        self.draws = {name: np.empty(0) for name in (*model.hyperparameters, *model.coefficients)}
        self.points = np.empty((len(self.draws), 0))
        self.scored: dict[ScoreTransform, ScoredPoints] = {}  # the points, under each transform in use

    @property
    def log_weights(self) -> Floats:
        """The log importance weight of each point, (N,), up to a constant."""
        return self._log_posterior - self._log_mixture

    def add(self, new: list[tuple[Proposal, int]]) -> None:
        """Draw the given number of points from each proposal, and evaluate the posterior at them."""
        seeds = enumerate(new, start=1000 * self._squares.model.settings.seed + len(self._proposals))
        runs = [(proposal.transform, proposal.sample(count, seed)) for seed, (proposal, count) in seeds]
        points = np.hstack([run.points for _, run in runs])
        draws, log_posterior = evaluate(self._squares, points, guide := np.empty((2, points.shape[1])))
        self._guide = np.hstack([self._guide, guide])
        self._proposals += new
        self._update_mixture_density(new, runs)
        self._log_posterior = np.append(self._log_posterior, log_posterior)
        self._positions = np.concatenate([self._positions, *(np.arange(count) / count for _, count in new)])
        self._normals = np.hstack([self._normals, np.full((2, points.shape[1]), np.nan)])
        self.points = np.hstack([self.points, points])
        self.draws = {name: np.append(self.draws[name], values) for name, values in draws.items()}

    def _update_mixture_density(
        self, new: list[tuple[Proposal, int]], runs: list[tuple[ScoreTransform, ScoredPoints]]
    ) -> None:
        """Add the new proposals' density at the old points, and compute all proposals' density at the new
        points.
        """
        transforms = {proposal.transform for proposal, _ in self._proposals}
        old = {
            transform: self.scored.get(transform) or transform.from_points(self.points)
            for transform in transforms
        }
        added = {
            transform: _concatenated(
                run if own == transform else transform.from_points(run.points) for own, run in runs
            )
            for transform in transforms
        }
        if self.points.size:
            self._log_mixture = np.logaddexp(self._log_mixture, _log_mixture(new, old))
        self._log_mixture = np.append(self._log_mixture, _log_mixture(self._proposals, added))
        self.scored = {
            transform: _concatenated([old[transform], added[transform]]) for transform in transforms
        }

    def pooled(self, weights: Floats) -> "_Pooled":
        """Return the pooled effect's posterior as a normal mixture, leaving out points of negligible weight."""
        chosen = weights > 1e-4 / len(weights)
        due = chosen & np.isnan(self._normals[0])
        if due.any():
            points, guide = _select(self.draws, due), self._guide[:, due]
            self._normals[:, due] = conditional_normals(
                self._squares, points, {POOLED: 1}, weights[due], guide
            )
        means, sds = self._normals[:, chosen]
        mixture = Mixture(means, sds, weights[chosen] / weights[chosen].sum())
        influence, log_influence = mixture.influence(), np.full(len(weights), -np.inf)
        log_influence[chosen] = np.log(np.hypot(*influence))
        batches = (self._positions[chosen] * BATCHES).astype(np.intp)
        return _Pooled(
            _select(self.draws, chosen), mixture, interval_error(influence, batches), log_influence
        )


class _Pooled(NamedTuple):
    """The pooled effect's mixture, the points behind it, and the Monte Carlo error of its 95% interval."""

    points: Draws
    mixture: Mixture
    error: float
    log_influence: Floats  # (N,): each point's influence on the ends of the interval


def sample_posterior(model: Model, target_error: float = TARGET_INTERVAL_ERROR) -> Posterior:
    """Fit the model by importance sampling, adding points until the weights are reliable.

    Sampling continues, while attempts remain, until the Monte Carlo error of the pooled interval's ends is at
    most `target_error` of its width. Raises `FitError` if the effective sample size or Pareto k never passes.
    """
    squares = LeastSquares(model)
    sample = _Sample(squares)
    density = partial(shape_density, squares)
    main, *others = (Proposal.around(mode, density, len(sample.points)) for mode in posterior_modes(squares))
    sample.add([(proposal, FIRST_POINTS) for proposal in (main, *others)])
    for attempt in range(1, ATTEMPTS + 1):
        weights, pareto_k = normalised(wanted := sample.log_weights), np.inf
        if attempt > 1 or effective_size(weights) >= MIN_ESS:  # else there is no point in smoothing yet
            weights, pareto_k = pareto_smoothed(wanted)
        if (ess := effective_size(weights)) >= MIN_ESS and pareto_k < MAX_PARETO_K:
            pooled = sample.pooled(weights)
            if pooled.error <= target_error or attempt == ATTEMPTS:
                draws = Resampled(model, pooled.points, pooled.mixture.weights)
                diagnostics = Diagnostics(ess, attempt, pareto_k=pareto_k)
                return Posterior("live", draws, diagnostics, pooled.points, pooled.mixture, pooled.error)
            # The bulk has converged, so aim the next points at the ends of the interval.
            wanted = pooled.log_influence
        if attempt < ATTEMPTS:
            main = main.refitted(sample.scored[main.transform].scores, wanted)
            if attempt <= 2 and GOOD_EFFICIENCY * len(weights) < ess < MIN_ESS:
                sample.add([(main, SOBOL_BLOCK * math.ceil(TOP_UP * (MIN_ESS - ess) / SOBOL_BLOCK))])
            else:
                sample.add(
                    [
                        (main, ROUND_POINTS),
                        *((p, LOCAL_POINTS) for p in local_proposals(sample.points, wanted, LOCAL_PROPOSALS)),
                    ]
                )
    raise FitError(
        f"The live engine did not converge (effective sample size {ess:.0f}, Pareto k {pareto_k:.2f}). "
        "Try Stan, a simpler model or narrower priors."
    )


def posterior_modes(squares: LeastSquares) -> list[Mode]:
    """Find the modes of the approximate posterior of the shape parameters, the one with most mass first."""
    # Start from each between-study SD in turn being large, so that it explains any disagreement in the data.
    starts = 1.2 * np.eye(len(squares.model.hyperparameters), len(squares.model.random_effects.spreads))
    return find_modes(partial(shape_density, squares), starts)


def _select(draws: Draws, which: Flags) -> dict[str, Floats]:
    return {name: values[which] for name, values in draws.items()}


def _concatenated(parts: Iterable[ScoredPoints]) -> ScoredPoints:
    """Join several sets of scored points into one."""
    return ScoredPoints(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _log_mixture(
    proposals: list[tuple[Proposal, int]], scored: Mapping[ScoreTransform, ScoredPoints]
) -> Floats:
    """Return the log density, (N,), of the mixture of proposals, each weighted by its number of points."""
    return reduce(
        np.logaddexp, (np.log(count) + p.log_density(scored[p.transform]) for p, count in proposals)
    )
