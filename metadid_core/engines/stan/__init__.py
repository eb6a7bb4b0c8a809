"""The Stan engine: NUTS on stan/metadid.stan, judged and, if need be, run again with more care."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from arviz_stats.base import array_stats

from metadid_core.engines import live, toolchain
from metadid_core.engines.conditional import LeastSquares
from metadid_core.engines.marginals import conditional_normals
from metadid_core.engines.posterior import POOLED, Diagnostics, FitError, Posterior, completed
from metadid_core.engines.stan.balance import balancing_weights, controls
from metadid_core.engines.stan.data import coordinates, named_draws, stan_data
from metadid_core.engines.stan.sampler import Run, SamplerError, explain, sample
from metadid_core.engines.worker import Worker, WorkerLost
from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.mixture import ENDS, Mixture, interval_error
from metadid_core.model.model import Model

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# How far an end of the pooled interval may lie from the live engine's, as a share of its width.
MAX_PEAK_GAP = 0.15
# The step-size target, and how many times the requested iterations are run.
ATTEMPTS = ((0.8, 1), (0.95, 2), (0.995, 6))
# The Monte Carlo error of those ends, likewise, beyond which the live engine is asked for steadier ones.
MAX_INTERVAL_ERROR = 0.004
BATCHES = 64


def sample_posterior(model: Model) -> Posterior:
    """Raises `FitError` rather than return chains that have not converged."""
    settings, data, squares = model.settings, stan_data(model), LeastSquares(model)
    second_opinion = cache(partial(_live_posterior, model))
    peaked = len(live.peaks(squares)) > 1
    for attempt, (adapt_delta, effort) in enumerate(ATTEMPTS, start=1):
        run = Run(
            chains=settings.chains,
            iter_warmup=effort * settings.iter_warmup,
            iter_sampling=effort * settings.iter_sampling,
            seed=settings.seed,
            adapt_delta=adapt_delta,
        )
        try:
            output = sample(data, run)
        except SamplerError as error:
            raise FitError(str(error)) from error
        chains = named_draws(model, output)
        diagnostics = diagnose(chains, int(output["divergent__"].sum()), attempt)
        faults = _faults(diagnostics, run.chains * run.iter_sampling)
        # Chains seldom cross between separate peaks, and R-hat cannot see one that they all neglect.
        if peaked and (other := second_opinion()) and _gap(chains, other) > MAX_PEAK_GAP:
            faults.append("a peak was neglected")
        if not faults:
            posterior = _summarised(squares, chains, coordinates(output), diagnostics)
            if posterior.interval_error > MAX_INTERVAL_ERROR and (other := second_opinion()):
                return _steadier(posterior, other)
            return posterior
    advice = (
        "The studies conflict, which gives the posterior separate peaks. The live engine can weigh those."
        if peaked
        else "Try more iterations, a simpler model or narrower priors."
    )
    raise FitError(f"Stan did not converge ({', '.join(faults)}). {advice}")


def sample_in_worker(model: Model) -> Posterior:
    """The same, in a process that ends the chains and removes their files even if this one is killed."""
    toolchain.executable()  # here, so that `toolchain.status` can report a first installation
    try:
        with Worker(low_priority=False) as worker:
            return worker.run(sample_posterior, model)
    except (WorkerLost, OSError) as error:
        raise FitError(explain(error)) from error


def _summarised(squares: LeastSquares, chains: Draws, raw: Floats, diagnostics: Diagnostics) -> Posterior:
    points, basis = {name: values.ravel() for name, values in chains.items()}, controls(squares, raw)
    weights = balancing_weights(basis)
    means, sds = conditional_normals(squares, points, {POOLED: 1}, weights)
    pooled = Mixture(means, sds, weights)
    influence = pooled.influence()
    error = interval_error(
        influence - influence @ basis @ basis.T, np.arange(len(means)) * BATCHES // len(means)
    )
    return Posterior("stan", completed(squares.model, points), diagnostics, points, pooled, error)


def _steadier(own: Posterior, other: Posterior) -> Posterior:
    """Stan's draws with the live engine's mixture, if they confirm it and it has the smaller error."""
    confirmed = _gap(own.draws, other) <= MAX_PEAK_GAP + 3 * own.interval_error
    if not confirmed or other.interval_error > own.interval_error:
        return own
    return replace(other, engine="stan", draws=own.draws, diagnostics=replace(own.diagnostics, refined=True))


def _live_posterior(model: Model) -> Posterior | None:
    try:
        return live.sample_posterior(model)
    except FitError:
        return None


def _gap(draws: Draws, other: Posterior) -> float:
    """Between the ends of their pooled intervals, as a share of the width."""
    expected = other.pooled.merged.quantiles(ENDS)
    return float(np.abs(np.quantile(draws[POOLED], ENDS) - expected).max() / np.ptp(expected))


def diagnose(chains: Draws, divergences: int, attempt: int) -> Diagnostics:
    """Rank-normalised split R-hat and bulk effective size of parameters given as (chain, draw)."""
    values = np.array(list(chains.values()))
    count = values.shape[1]
    if count == 1:  # R-hat needs two chains, so compare halves
        values = values[:, 0, : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
    rhat = dict(zip(chains, np.nan_to_num(array_stats.rhat(values), nan=np.inf).tolist(), strict=True))
    ess = dict(zip(chains, np.nan_to_num(array_stats.ess(values)).tolist(), strict=True))
    return Diagnostics(
        ess[POOLED],
        attempt,
        chains=count,
        rhat=max(rhat.values()),
        divergences=divergences,
        rhat_by_parameter=rhat,
        ess_by_parameter=ess,
    )


def _faults(diagnostics: Diagnostics, draws: int) -> list[str]:
    rhat, ess = max(diagnostics.rhat_by_parameter.values()), min(diagnostics.ess_by_parameter.values())
    divergences = diagnostics.divergences or 0
    checks = {
        f"R-hat {rhat:.3f}": rhat <= MAX_RHAT,
        f"effective sample size {ess:.0f}": ess >= MIN_ESS,
        f"{divergences} divergences": divergences <= MAX_DIVERGENT_SHARE * draws,
    }
    return [fault for fault, passed in checks.items() if not passed]
