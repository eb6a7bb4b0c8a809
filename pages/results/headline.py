"""The questions that a reader asks of the pooled effect."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.correlations import standardiser_rho
from metadid_core.model.divisors import alike, baseline, own_sd, standardising_time
from metadid_core.model.estimate import Estimate, chance_below
from metadid_core.model.regression import FOLLOW_UP_SLOPES, typical_follow_up
from metadid_core.results.fit import POOLED, Fit
from metadid_core.wording.units import parameter_label


@dataclass(frozen=True)
class Chance:
    label: str
    probability: float
    boundary: float  # on the effect's axis


def chance_of_benefit(fit: Fit, parameter: str = POOLED) -> Chance:
    """The chance of passing the threshold the good way. If nobody has said which that is, the likelier way."""
    threshold = fit.settings.threshold
    rises = fit.benefit == "higher" if fit.benefit else fit.estimate().value > 0
    sign = 1.0 if rises else -1.0
    what = "benefit" if fit.benefit else "a rise" if rises else "a fall"
    size = f" over {fit.units.exact(threshold)}" if threshold else ""
    below = chance_below(fit.marginal(parameter), sign * threshold)
    return Chance(f"Chance of {what}{size}", 1 - below if rises else below, sign * threshold)


def trend_sentence(fit: Fit) -> str | None:
    """The trend that uncontrolled studies take, beside the shared one that a shift is added to."""
    model, units, parts = fit.model, fit.units, []
    for place in np.unique(model.population.trend_pool[model.adds_trend]):
        name = list(model.population.pools)[place]
        trend = fit.estimate(name)
        shift = model.trend_shifts[model.adds_trend & (model.population.trend_pool == place)][0]
        # From the rounded trend, so that the two differ on the page by the shift.
        shared = units.as_printed(trend.value, width := trend.upper - trend.lower)
        own = f", and {units.number(shared + shift, width)} in uncontrolled studies" if shift else ""
        parts.append(f"{parameter_label(name)}: {units.amount(shared, width)}{own}.")
    return " ".join(parts) or None


def pooled_meaning(fit: Fit) -> str | None:
    """Which studies the pooled effect describes, when that is not simply all of them."""
    regression, parts = fit.model.regression, []
    if any(name.startswith("delta") for name in regression.coefficients):
        parts.append("a controlled before-after design")
    if regression.slopes:
        centered = fit.settings.center_covariates
        parts.append("average covariates" if centered else "covariates at zero or in their first category")
    if FOLLOW_UP_SLOPES["covariates"] in regression.coefficients:
        parts.append(f"a follow-up of {typical_follow_up(fit.model.studies, fit.model.ties):.3g} weeks")
    if regression.multipliers:
        parts.append(f"the first category of {' and '.join(fit.settings.multiplicative_covariates)}")
    return f"The pooled effect is that of a study with {', and '.join(parts)}." if parts else None


def yardsticks(fit: Fit) -> list[float]:
    """Each study's value of what the effect is a multiple of, where it measured one."""
    studies = [study for study in fit.model.studies if not study.reported]
    if fit.settings.scale == "absolute":
        return []
    if fit.settings.scale == "smd":
        rho = standardiser_rho(fit.model.studies, fit.settings)
        wanted = standardising_time(fit.model.studies, fit.settings)
        return [sd for sd, time in (own_sd(study, wanted, rho) for study in studies) if time == wanted]
    if fit.model.base != "either":  # a mean after treatment is no baseline
        studies = [study for study in studies if (study.design == "rct") == (fit.model.base == "after")]
    return [value for study in studies if (value := baseline(study)) > 0]


def typical_yardstick(fit: Fit) -> float | None:
    """The median, which turns the effect into real units. Unlike instruments have no such thing."""
    values = yardsticks(fit)
    return float(np.median(values)) if values and alike(values) else None


def in_real_units(effect: Estimate, yardstick: float) -> Estimate:
    return Estimate(effect.value * yardstick, effect.lower * yardstick, effect.upper * yardstick)
