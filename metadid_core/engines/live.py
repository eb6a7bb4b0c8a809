"""The live engine: adaptive importance sampling in NumPy, fast enough to follow a slider."""

from functools import partial

import numpy as np

from metadid_core.engines.coordinates import evaluate
from metadid_core.engines.modes import Mode, find_modes
from metadid_core.engines.posterior import Diagnostics, FitError, Posterior, with_new_study
from metadid_core.engines.proposal import Proposal, patches
from metadid_core.engines.weights import MAX_PARETO_K, effective_size, normalised, smoothed
from metadid_core.model.arrays import Floats, Indices
from metadid_core.model.model import Model

DRAWS = 4000
MIN_ESS = 1000
# Points in a pilot round, from each main proposal, and from each patch.
PILOT, MAIN, PATCH = 512, 2048, 256
PILOT_ROUNDS, PATCHES, ATTEMPTS = 4, 6, 16


class _Sample:
    """All the points drawn so far, weighted as if they came from the mixture of all the proposals."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._proposals: list[tuple[Proposal, int]] = []
        self._log_posterior = self._log_mixture = np.empty(0)
        self.points = np.empty((len(model.priors), 0))
        self.draws = {name: np.empty(0) for name in model.priors}

    @property
    def log_weights(self) -> Floats:
        return self._log_posterior - self._log_mixture

    def add(self, new: list[tuple[Proposal, int]]) -> None:
        """Draw so many points from each of these proposals."""
        seeds = enumerate(new, start=self._model.settings.seed + len(self._proposals))
        points = np.hstack([proposal.sample(count, seed) for seed, (proposal, count) in seeds])
        draws, log_posterior = evaluate(self._model, points)
        self._proposals += new
        self._log_mixture = np.append(
            np.logaddexp(self._log_mixture, _log_mixture(new, self.points)),
            _log_mixture(self._proposals, points),
        )
        self._log_posterior, self.points = (
            np.append(self._log_posterior, log_posterior),
            np.hstack([self.points, points]),
        )
        self.draws = {name: np.append(self.draws[name], values) for name, values in draws.items()}


def sample_posterior(model: Model) -> Posterior:
    """Raises `FitError` rather than return draws whose weights cannot be trusted."""
    seed, sample = model.settings.seed, _Sample(model)
    main, *others = _first_proposals(model)
    sample.add([(proposal, MAIN) for proposal in (main, *others)])
    for attempt in range(1, ATTEMPTS + 1):
        weights, pareto_k = smoothed(sample.log_weights)
        if (ess := effective_size(weights)) >= MIN_ESS and pareto_k < MAX_PARETO_K:
            kept = _resample(weights, np.argsort(sample.draws["treatment_effect_mean"]), seed)
            draws = with_new_study({name: values[kept] for name, values in sample.draws.items()}, seed)
            return Posterior("live", draws, Diagnostics(ess, attempt, pareto_k=pareto_k))
        if attempt < ATTEMPTS:
            main = main.refitted(sample.points, sample.log_weights)
            sample.add(
                [
                    (main, MAIN // 2),
                    *((p, PATCH) for p in patches(sample.points, sample.log_weights, PATCHES)),
                ]
            )
    raise FitError(
        f"The live engine did not converge (effective sample size {ess:.0f}, Pareto k {pareto_k:.2f}). "
        "Try Stan, a simpler model or narrower priors."
    )


def peaks(model: Model) -> list[Mode]:
    shaped = len(model.priors) - len(model.regression.coefficients)
    # Start with each spread in turn large, so that it explains whatever disagreement there is.
    return find_modes(partial(_profile, model), 1.5 * np.eye(shaped, len(model.population.spreads)))


def _profile(model: Model, points: Floats) -> Floats:
    """The log density with the coefficients at their least squares values."""
    return evaluate(model, np.pad(points, ((0, len(model.regression.coefficients)), (0, 0))))[1]


def _first_proposals(model: Model) -> list[Proposal]:
    """One for each peak. A lone one is tuned on small pilot samples."""
    proposals = [Proposal.around(mode, partial(_profile, model), len(model.priors)) for mode in peaks(model)]
    for round_ in range(PILOT_ROUNDS if len(proposals) == 1 else 0):
        points = proposals[0].sample(PILOT, model.settings.seed + round_ + 1)
        log_weights = evaluate(model, points)[1] - proposals[0].log_density(points)
        proposals = [proposals[0].refitted(points, log_weights)]
        if effective_size(normalised(log_weights)) > 0.4 * PILOT:
            break
    return proposals


def _log_mixture(proposals: list[tuple[Proposal, int]], points: Floats) -> Floats:
    return np.logaddexp.reduce([np.log(count) + p.log_density(points) for p, count in proposals])


def _resample(weights: Floats, order: Indices, seed: int) -> Indices:
    """Systematic resampling along `order`, which adds almost no noise to the quantity that is sorted."""
    picks = np.searchsorted(np.cumsum(weights[order]), (np.arange(DRAWS) + 0.5) / DRAWS)
    return np.random.default_rng(seed).permutation(order[picks])
