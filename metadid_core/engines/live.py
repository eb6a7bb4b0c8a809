"""The live engine: adaptive importance sampling in NumPy, fast enough to follow a slider."""

import numpy as np

from metadid_core.engines.coordinates import evaluate
from metadid_core.engines.posterior import Diagnostics, FitError, Posterior, with_new_study
from metadid_core.engines.proposal import Proposal, first_proposal
from metadid_core.engines.weights import MAX_PARETO_K, effective_size, normalised, smoothed
from metadid_core.model.arrays import Floats, Indices
from metadid_core.model.model import Model

DRAWS = 4000
MIN_ESS = 1000
PILOT_POINTS, PILOT_ROUNDS = 512, 6
# Points and the proposal's degrees of freedom. Each retry has more points and heavier tails.
ATTEMPTS = ((2048, 10), (4096, 6), (8192, 4), (16384, 3), (32768, 2))


def sample_posterior(model: Model) -> Posterior:
    """Raises `FitError` rather than return draws whose weights cannot be trusted."""
    seed, proposal = model.settings.seed, _tuned_proposal(model)
    for attempt, (count, df) in enumerate(ATTEMPTS, start=1):
        scores, points, density = proposal.sample(count, df, seed + attempt - 1)
        draws, log_posterior = evaluate(model, points)
        weights, pareto_k = smoothed(log_posterior - density)
        if (ess := effective_size(weights)) >= MIN_ESS and pareto_k < MAX_PARETO_K:
            kept = _resample(weights, np.argsort(draws["treatment_effect_mean"]), seed)
            draws = with_new_study({name: values[kept] for name, values in draws.items()}, seed)
            return Posterior("live", draws, Diagnostics(ess, attempt, pareto_k=pareto_k))
        proposal = proposal.adapted(scores, log_posterior - density)
    raise FitError(
        f"The live engine did not converge (effective sample size {ess:.0f}, Pareto k {pareto_k:.2f}). "
        "Try Stan, a simpler model or narrower priors."
    )


def _tuned_proposal(model: Model) -> Proposal:
    dimension = len(model.priors)
    shaped = dimension - len(model.regression.coefficients)
    proposal = first_proposal(lambda points: evaluate(model, points)[1], dimension, shaped)
    for round_ in range(1, PILOT_ROUNDS + 1):
        scores, points, density = proposal.sample(PILOT_POINTS, 7, model.settings.seed + round_)
        log_weights = evaluate(model, points)[1] - density
        proposal = proposal.adapted(scores, log_weights)
        if effective_size(normalised(log_weights)) > 0.4 * PILOT_POINTS:
            break
    return proposal


def _resample(weights: Floats, order: Indices, seed: int) -> Indices:
    """Systematic resampling along `order`, which adds almost no noise to the quantity that is sorted."""
    picks = np.searchsorted(np.cumsum(weights[order]), (np.arange(DRAWS) + 0.5) / DRAWS)
    return np.random.default_rng(seed).permutation(order[picks])
