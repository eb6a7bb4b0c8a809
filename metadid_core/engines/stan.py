"""The Stan engine: NUTS on stan/metadid.stan, judged and, if need be, run again with more care."""

import numpy as np
from arviz_stats.base import array_stats

from metadid_core.engines import live
from metadid_core.engines.posterior import Diagnostics, FitError, Posterior, with_new_study
from metadid_core.engines.sampler import Run, SamplerError, sample
from metadid_core.engines.stan_data import named_draws, stan_data
from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.model import Model

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# How far an end of the pooled interval may lie from the live engine's, as a share of its width.
MAX_PEAK_GAP = 0.15
# The step-size target, and how many times the requested iterations are run.
ATTEMPTS = ((0.8, 1), (0.95, 2), (0.995, 6))


def sample_posterior(model: Model) -> Posterior:
    """Raises `FitError` rather than return chains that have not converged."""
    settings, data = model.settings, stan_data(model)
    peaked = len(live.peaks(model)) > 1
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
        if peaked and _misweighs_peaks(model, chains["treatment_effect_mean"]):
            faults.append("a peak was neglected")
        if not faults:
            draws = with_new_study({name: values.ravel() for name, values in chains.items()}, settings.seed)
            return Posterior("stan", draws, diagnostics)
    advice = (
        "The studies conflict, which gives the posterior separate peaks. The live engine can weigh those."
        if peaked
        else "Try more iterations, a simpler model or narrower priors."
    )
    raise FitError(f"Stan did not converge ({', '.join(faults)}). {advice}")


def diagnose(chains: Draws, divergences: int, attempt: int) -> Diagnostics:
    """Rank-normalised split R-hat and bulk effective size of parameters given as (chain, draw)."""
    values = np.array(list(chains.values()))
    count = values.shape[1]
    if count == 1:  # R-hat needs two chains, so compare halves
        values = values[:, 0, : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
    rhat = dict(zip(chains, np.nan_to_num(array_stats.rhat(values), nan=np.inf).tolist(), strict=True))
    ess = dict(zip(chains, np.nan_to_num(array_stats.ess(values)).tolist(), strict=True))
    return Diagnostics(
        ess["treatment_effect_mean"],
        attempt,
        chains=count,
        rhat=max(rhat.values()),
        divergences=divergences,
        rhat_by_parameter=rhat,
        ess_by_parameter=ess,
    )


def _misweighs_peaks(model: Model, pooled: Floats) -> bool:
    """Chains seldom cross between separate peaks, and R-hat cannot see one that they all neglect."""
    try:
        expected = np.quantile(live.sample_posterior(model).draws["treatment_effect_mean"], [0.025, 0.975])
    except FitError:
        return False
    return bool(
        np.abs(np.quantile(pooled, [0.025, 0.975]) - expected).max() > MAX_PEAK_GAP * np.ptp(expected)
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
