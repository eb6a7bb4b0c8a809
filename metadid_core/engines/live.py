"""The live engine: adaptive importance sampling in NumPy, fast enough to follow a slider."""

import math
from collections.abc import Iterable, Mapping
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from metadid_core.engines.conditional import LeastSquares
from metadid_core.engines.coordinates import evaluate, rough_density
from metadid_core.engines.marginals import conditional_normals
from metadid_core.engines.posterior import POOLED, Diagnostics, FitError, Posterior, Resampled
from metadid_core.engines.proposals import (
    Mode,
    Proposal,
    ScoredPoints,
    ScoreTransform,
    find_modes,
    local_proposals,
)
from metadid_core.engines.psis import MAX_PARETO_K, effective_size, normalised, pareto_smoothed
from metadid_core.model.arrays import Draws, Flags, Floats
from metadid_core.model.mixture import Mixture, interval_error
from metadid_core.model.model import Model

MIN_ESS = 1000
# Sampling goes on, while attempts last, until the pooled interval's ends are known to this share of its width.
TARGET_INTERVAL_ERROR = 0.0025
# Points from each peak's proposal at first; and in a round of search, from the main one and from each patch.
FIRST_POINTS, ROUND_POINTS, LOCAL_POINTS = 512, 2048, 256
# A proposal is good if this share of its points are effective. Refitted, it then only has to make up the shortfall,
# with so many points for each that is lacking, in whole lots, which keep Sobol points balanced.
GOOD_EFFICIENCY, TOP_UP, SOBOL_BLOCK = 0.2, 1.3, 128
LOCAL_PROPOSALS, ATTEMPTS = 4, 17
# Each run of Sobol points is cut into so many parts, whose disagreement measures the error.
BATCHES = 8


class _Sample:
    """All the points drawn so far, weighted as if they came from the mixture of all the proposals."""

    def __init__(self, squares: LeastSquares) -> None:
        self._squares, model = squares, squares.model
        self._proposals: list[tuple[Proposal, int]] = []
        self._log_posterior = self._log_mixture = np.empty(0)
        self._places = np.empty(0)  # how far each point is along its proposal's run, from 0 to 1
        self._guide = self._normals = np.empty((2, 0))  # of the pooled effect; the latter NaN until needed
        self.draws = {name: np.empty(0) for name in (*model.shapes, *model.locations)}
        self.points = np.empty((len(self.draws), 0))
        self.scored: dict[ScoreTransform, ScoredPoints] = {}  # the points, under each warp in use

    @property
    def log_weights(self) -> Floats:
        return self._log_posterior - self._log_mixture

    def add(self, new: list[tuple[Proposal, int]]) -> None:
        """Draw so many points from each of these proposals."""
        seeds = enumerate(new, start=1000 * self._squares.model.settings.seed + len(self._proposals))
        runs = [(proposal.warp, proposal.sample(count, seed)) for seed, (proposal, count) in seeds]
        points = np.hstack([run.points for _, run in runs])
        draws, log_posterior = evaluate(self._squares, points, guide := np.empty((2, points.shape[1])))
        self._guide = np.hstack([self._guide, guide])
        self._proposals += new
        self._mix(new, runs)
        self._log_posterior = np.append(self._log_posterior, log_posterior)
        self._places = np.concatenate([self._places, *(np.arange(count) / count for _, count in new)])
        self._normals = np.hstack([self._normals, np.full((2, points.shape[1]), np.nan)])
        self.points = np.hstack([self.points, points])
        self.draws = {name: np.append(self.draws[name], values) for name, values in draws.items()}

    def _mix(self, new: list[tuple[Proposal, int]], runs: list[tuple[ScoreTransform, ScoredPoints]]) -> None:
        """Add the new proposals' density at the old points, and find every proposal's at the new ones."""
        warps = {proposal.warp for proposal, _ in self._proposals}
        old = {warp: self.scored.get(warp) or warp.scoring(self.points) for warp in warps}
        added = {
            warp: _concatenated(run if own == warp else warp.scoring(run.points) for own, run in runs)
            for warp in warps
        }
        if self.points.size:
            self._log_mixture = np.logaddexp(self._log_mixture, _log_mixture(new, old))
        self._log_mixture = np.append(self._log_mixture, _log_mixture(self._proposals, added))
        self.scored = {warp: _concatenated([old[warp], added[warp]]) for warp in warps}

    def pooled(self, weights: Floats) -> "_Pooled":
        """The pooled effect's mixture, over the points that have any weight to speak of."""
        chosen = weights > 1e-4 / len(weights)
        due = chosen & np.isnan(self._normals[0])
        if due.any():
            points, guide = _select(self.draws, due), self._guide[:, due]
            self._normals[:, due] = conditional_normals(
                self._squares, points, {POOLED: 1}, weights[due], guide
            )
        means, sds = self._normals[:, chosen]
        mixture = Mixture(means, sds, weights[chosen] / weights[chosen].sum())
        influence, sway = mixture.influence(), np.full(len(weights), -np.inf)
        sway[chosen] = np.log(np.hypot(*influence))
        batches = (self._places[chosen] * BATCHES).astype(np.intp)
        return _Pooled(_select(self.draws, chosen), mixture, interval_error(influence, batches), sway)


class _Pooled(NamedTuple):
    points: Draws
    mixture: Mixture
    error: float
    log_sway: Floats  # of every point, on the ends of the interval


def sample_posterior(model: Model, steady: float = TARGET_INTERVAL_ERROR) -> Posterior:
    """Raises `FitError` rather than return draws whose weights cannot be trusted."""
    squares = LeastSquares(model)
    sample = _Sample(squares)
    density = partial(rough_density, squares)
    main, *others = (Proposal.around(mode, density, len(sample.points)) for mode in posterior_modes(squares))
    sample.add([(proposal, FIRST_POINTS) for proposal in (main, *others)])
    for attempt in range(1, ATTEMPTS + 1):
        weights, pareto_k = normalised(wanted := sample.log_weights), np.inf
        if attempt > 1 or effective_size(weights) >= MIN_ESS:  # else there is no point in smoothing yet
            weights, pareto_k = pareto_smoothed(wanted)
        if (ess := effective_size(weights)) >= MIN_ESS and pareto_k < MAX_PARETO_K:
            pooled = sample.pooled(weights)
            if pooled.error <= steady or attempt == ATTEMPTS:
                draws = Resampled(model, pooled.points, pooled.mixture.weights)
                diagnostics = Diagnostics(ess, attempt, pareto_k=pareto_k)
                return Posterior("live", draws, diagnostics, pooled.points, pooled.mixture, pooled.error)
            wanted = pooled.log_sway  # the bulk is known, so look where the interval is decided
        if attempt < ATTEMPTS:
            main = main.refitted(sample.scored[main.warp].scores, wanted)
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
    # Start with each spread in turn large, so that it explains whatever disagreement there is.
    starts = 1.2 * np.eye(len(squares.model.shapes), len(squares.model.population.spreads))
    return find_modes(partial(rough_density, squares), starts)


def _select(draws: Draws, which: Flags) -> dict[str, Floats]:
    return {name: values[which] for name, values in draws.items()}


def _concatenated(parts: Iterable[ScoredPoints]) -> ScoredPoints:
    return ScoredPoints(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _log_mixture(
    proposals: list[tuple[Proposal, int]], scored: Mapping[ScoreTransform, ScoredPoints]
) -> Floats:
    return reduce(np.logaddexp, (np.log(count) + p.log_density(scored[p.warp]) for p, count in proposals))
