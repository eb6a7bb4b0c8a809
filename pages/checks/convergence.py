"""Sampler diagnostics, and the comparison of Stan with the live engine."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from metadid_core.engines import POOLED, live, psis, stan
from metadid_core.model import Estimate, estimate
from metadid_core.results import Fit
from metadid_core.wording import quantity_label, rounded

# Monte Carlo error alone rarely moves a median, or the two ends of the 90% interval, by these shares of its width.
AGREEMENT = (0.08, 0.2, 0.2)


def convergence_sentence(fit: Fit) -> str:
    """State the sampler's convergence diagnostics and the limits that they had to meet."""
    found = fit.posterior.diagnostics
    retried = f" It took {found.attempts} attempts, each more careful than the last." * (found.attempts > 1)
    if fit.posterior.engine == "live":
        return (
            f"The live engine converged. Its effective sample size, in random draws, is {found.ess:,.0f} (at least "
            f"{live.MIN_ESS:,} is needed), and Pareto k, which warns of an unstable calculation, is "
            f"{rounded(found.pareto_k or 0, 0.1)} (it must be below {psis.MAX_PARETO_K}).{retried}"
        )
    return (
        f"Stan converged. The largest R-hat is {found.rhat:.3f} (at most {stan.MAX_RHAT} is allowed), the smallest "
        f"effective sample size is {min(found.ess_by_parameter.values()):,.0f} (at least {stan.MIN_ESS} is "
        f"needed), and {found.divergences} of {len(fit.draws()):,} steps diverged.{retried}"
    )


def chain_table(fit: Fit) -> pd.DataFrame:
    """Tabulate R-hat and the effective sample size of each parameter of a Stan fit."""
    found = fit.posterior.diagnostics
    rows = [
        (quantity_label(fit.model, name), f"{rhat:.3f}", f"{found.ess_by_parameter[name]:,.0f}")
        for name, rhat in found.rhat_by_parameter.items()
    ]
    return pd.DataFrame(rows, columns=["Quantity", "R-hat", "Effective sample size"])


def _own_estimate(fit: Fit, name: str = POOLED) -> Estimate:
    """Return an estimate from the engine's own draws, since a refined Stan fit reports the live engine's."""
    if fit.posterior.diagnostics.refined:
        return estimate(fit.draws(name), fit.settings.interval)
    return fit.estimate(name)


def engine_table(stan_fit: Fit, live_fit: Fit) -> pd.DataFrame:
    """Tabulate each parameter's estimate from Stan and from the live engine."""
    rows = []
    for name in stan_fit.parameters:
        units = stan_fit.units.for_parameter(name)
        both = {"Stan": _own_estimate(stan_fit, name), "Live engine": live_fit.estimate(name)}
        cells = {f"{engine} ({units.level_name})": units.brief(value) for engine, value in both.items()}
        rows.append({"Quantity": quantity_label(stan_fit.model, name), **cells})
    return pd.DataFrame(rows)


def engine_verdict(stan_fit: Fit, live_fit: Fit) -> tuple[bool, str]:
    """Return whether the two engines agree on the pooled effect, and a sentence that says so."""
    reference, other = estimate(stan_fit.draws(POOLED), 0.9), estimate(live_fit.draws(POOLED), 0.9)
    gaps = np.abs(np.subtract(astuple(reference), astuple(other))) / (reference.upper - reference.lower)
    stan_gives, live_gives = (fit.units.brief(_own_estimate(fit)) for fit in (stan_fit, live_fit))
    both = f"Stan gives {stan_gives} and the live engine {live_gives}"
    shown = "The results show Stan's interval."
    if stan_fit.posterior.diagnostics.refined:
        shown = "The results show the live engine's interval, because its Monte Carlo error is smaller."
    if (gaps <= AGREEMENT).all():
        return True, f"The two engines agree on the pooled effect: {both}. {shown}"
    return False, (
        f"The two engines differ on the pooled effect by more than simulation error would explain: {both}. {shown} "
        "Read the sensitivity analyses, which use the live engine, with care."
    )
