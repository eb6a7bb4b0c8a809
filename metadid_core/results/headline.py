"""The questions that a reader asks of the pooled effect."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.divisors import baseline, standardising_sd
from metadid_core.results.estimate import Estimate
from metadid_core.results.fit import POOLED, Fit


@dataclass(frozen=True)
class Chance:
    label: str
    probability: float
    boundary: float  # on the effect's axis


def chance_of_benefit(fit: Fit, parameter: str = POOLED) -> Chance:
    """The chance of passing the threshold the good way. If nobody has said which that is, the likelier way."""
    draws, threshold = fit.draws(parameter), fit.settings.threshold
    rises = fit.benefit == "higher" if fit.benefit else fit.estimate().value > 0
    sign = 1.0 if rises else -1.0
    what = "benefit" if fit.benefit else "a rise" if rises else "a fall"
    size = f" over {fit.units.exact(threshold)}" if threshold else ""
    return Chance(f"Chance of {what}{size}", float(np.mean(sign * draws > threshold)), sign * threshold)


def assumption_sentence(fit: Fit) -> str:
    model = fit.model
    sentence = "This rests on parallel trends: without treatment, treated and control groups would have changed alike."
    if (model.adds_trend | model.is_ratio).any():
        sentence += " Studies that did not measure their time trend are taken to drift like those that did."
    elif model.of_design("pp").any():
        sentence += " Uncontrolled studies are taken to have no time trend at all."
    return sentence


def pooled_meaning(fit: Fit) -> str | None:
    """Which studies the pooled effect describes, when that is not simply all of them."""
    regression, parts = fit.model.regression, []
    if any(name.startswith("delta") for name in regression.coefficients):
        parts.append("a controlled before-after design")
    if regression.slopes:
        centered = fit.settings.center_covariates
        parts.append("average covariates" if centered else "covariates at zero or in their first category")
    if regression.multipliers:
        parts.append(f"the first category of {' and '.join(fit.settings.multiplicative_covariates)}")
    return f"The pooled effect is that of a study with {', and '.join(parts)}." if parts else None


def typical_yardstick(fit: Fit) -> float | None:
    """The median baseline (or baseline SD), which turns a relative (or standardised) effect into real units."""
    studies = [study for study in fit.model.studies if not study.reported]
    if fit.settings.scale == "absolute" or not studies:
        return None
    if fit.settings.scale == "smd":
        return float(np.median([standardising_sd(study, fit.settings.assumed_rho) for study in studies]))
    return float(np.nanmedian([baseline(study) for study in studies]))


def in_real_units(effect: Estimate, yardstick: float) -> Estimate:
    return Estimate(effect.value * yardstick, effect.lower * yardstick, effect.upper * yardstick)
