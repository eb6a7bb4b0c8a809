"""Which priors there are, their defaults on each scale, and the presets."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import stats

from metadid_core.model.distributions import (
    LKJ,
    Beta,
    Cauchy,
    Gamma,
    LogNormal,
    Normal,
    Prior,
    cauchy,
    gamma,
    lkj,
    lognormal,
    normal,
)
from metadid_core.model.estimates import Estimate, tails

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings

SpreadPrior = Annotated[Cauchy | Normal, Field(discriminator="family")]
# The priors that mean the same on every scale.
UNITLESS = ("multiplier", "nu", "rho_mean", "rho_sd", "lkj_eta")
# Until the data show otherwise, a study's rows are more alike than not, so that they cannot pass for replications.
SHARE_PRIOR = Beta(a=3, b=1)
# Where they alone separate the effect from its biases, wide priors would allow a fall of far over 100%.
DECIDING_PRIORS = {"time_trend_mean": normal(0, 0.25), "baseline_difference_mean": normal(0, 0.15)}
Preset = Literal["default", "vague", "weakly informative", "sceptical"]
PRESETS: dict[Preset, str] = {
    "default": "Most reviewers can keep these. They are wide, so the studies usually decide the result.",
    "vague": "Allows the effect, the time trend and their heterogeneity to be almost any size.",
    "weakly informative": "Rules out effects and time trends that are far larger than any seen in practice.",
    "sceptical": "Expects little or no effect, so it takes strong evidence to show one.",
}


class Priors(BaseModel, frozen=True, extra="forbid"):
    """The user's own priors, taken literally. None keeps the default, which follows the data's units."""

    treatment_effect_mean: Normal | None = Field(default=None, title="Pooled effect")
    treatment_effect_sd: SpreadPrior | None = Field(default=None, title="Heterogeneity of effects")
    time_trend_mean: Normal | None = Field(default=None, title="Time trend")
    time_trend_sd: SpreadPrior | None = Field(default=None, title="Heterogeneity of time trends")
    baseline_difference_mean: Normal | None = Field(default=None, title="Baseline imbalance")
    baseline_difference_sd: SpreadPrior | None = Field(default=None, title="Heterogeneity of imbalances")
    overdispersion_sd: SpreadPrior | None = Field(default=None, title="Extra variation of the counts")
    delta_rct: Normal | None = Field(default=None, title="Offset of post-only studies")
    delta_pp: Normal | None = Field(default=None, title="Offset of uncontrolled studies")
    beta_cov: Normal | None = Field(default=None, title="Covariate slope")
    trend_cov: Normal | None = Field(default=None, title="Covariate slope of the trend")
    follow_up_slope: Normal | None = Field(default=None, title="Change for each doubling of follow-up")
    multiplier: LogNormal | None = Field(default=None, title="Effect multiplier")
    nu: Gamma | None = Field(default=None, title="Degrees of freedom of effects")
    rho_mean: Normal | None = Field(default=None, title="Pre-post correlation (Fisher z)")
    rho_sd: Normal | None = Field(default=None, title="Heterogeneity of pre-post correlations (Fisher z)")
    lkj_eta: LKJ | None = Field(default=None, title="Correlation of effect and trend")

    def chosen(self) -> dict[str, Prior]:
        """Return the priors that the user has set, by name."""
        return {name: prior for name, prior in self if prior is not None}


def prior_label(name: str) -> str:
    """Return the plain name of a prior."""
    return str(Priors.model_fields[name].title)


def is_spread(parameter: str) -> bool:
    """Return whether a parameter is a between-study SD."""
    return parameter.endswith("_sd")


def default_priors(settings: "Settings", unit: float) -> dict[str, Prior]:
    """Every default. Those of `beta_cov` and `trend_cov` are per SD of the covariate.

    Slopes take the width of the pooled effect's prior. That prior then applies to every subgroup, whereas
    with wide slopes it would hold only their average, and could push one of them past zero.
    """
    match_r = settings.match_r
    mean, spread, imbalance, imbalance_spread = settings.analysis_scale.prior_widths(unit, match_r)
    pooled = settings.priors.treatment_effect_mean
    return {
        "treatment_effect_mean": normal(0, mean),
        "treatment_effect_sd": cauchy(spread),
        "time_trend_mean": normal(0, mean),
        "time_trend_sd": cauchy(spread),
        "baseline_difference_mean": normal(0, imbalance),
        "baseline_difference_sd": cauchy(imbalance_spread),
        "overdispersion_sd": cauchy(spread),
        "delta_rct": normal(0, mean),
        "delta_pp": normal(0, mean),
        "beta_cov": normal(0, pooled.sd if pooled and not match_r else mean),
        "trend_cov": normal(0, mean),
        "follow_up_slope": normal(0, 0.4 * unit),
        "multiplier": lognormal(0, 0.7),
        "nu": gamma(2, 0.1),
        "rho_mean": normal(0, 1),
        "rho_sd": normal(0, 0.5),
        # θ is the treated change less β, so they correlate negatively unless the treated change makes up for it.
        "lkj_eta": lkj(2, lean=0 if match_r else 2),
    }


def preset_priors(preset: Preset, unit: float) -> Priors:
    """Return the priors of a preset, scaled by `unit`, which is the scale's `prior_unit`."""
    if preset == "default":
        return Priors()
    spread: Cauchy | Normal
    if preset == "vague":
        mean, spread = normal(0, 100 * unit), cauchy(5 * unit)
    else:
        mean, spread = normal(0, 2 * unit), normal(0, unit)
    return Priors(
        treatment_effect_mean=normal(0, 0.2 * unit) if preset == "sceptical" else mean,
        treatment_effect_sd=spread,
        time_trend_mean=mean,
        time_trend_sd=spread,
    )


def preset_of(priors: Priors) -> Preset | None:
    """The preset that these priors came from, in whatever units, or None if they are the user's own."""
    own = with_units(priors)
    return next((preset for preset in PRESETS if _alike(own, preset_priors(preset, 1).chosen())), None)


def with_units(priors: Priors) -> dict[str, Prior]:
    """Return the priors that the user has set and that depend on the effect's units."""
    return {name: prior for name, prior in priors.chosen().items() if name not in UNITLESS}


def exchanged(priors: Priors, others: Priors) -> Priors:
    """With the others in place of those that have units."""
    return others.model_copy(update={name: getattr(priors, name) for name in UNITLESS})


def _alike(own: dict[str, Prior], preset: dict[str, Prior]) -> bool:
    """Whether one factor turns every number of the preset into the user's."""
    if {name: prior.family for name, prior in own.items()} != {n: p.family for n, p in preset.items()}:
        return False
    pairs = [
        (getattr(own[name], field), value)
        for name, prior in preset.items()
        for field, value in prior
        if field != "family"
    ]
    factor = next((mine / theirs for mine, theirs in pairs if theirs), 1)
    return all(math.isclose(mine, factor * theirs) for mine, theirs in pairs)


def prior_interval(prior: Prior, parameter: str, level: float) -> Estimate:
    """Return a prior's median and central interval, truncated to the values that the parameter can take."""
    p = np.array(tails(level))
    match prior:
        case Normal() if is_spread(parameter):
            points = stats.truncnorm.ppf(p, -prior.mean / prior.sd, np.inf, prior.mean, prior.sd)
        case Normal():
            points = stats.norm.ppf(p, prior.mean, prior.sd)
        case Cauchy():
            points = prior.scale * np.tan(np.pi / 2 * p)
        case LogNormal():
            points = np.exp(stats.norm.ppf(p, prior.meanlog, prior.sdlog))
        case Gamma():
            above_two = stats.gamma.sf(2, prior.shape, scale=1 / prior.rate)
            points = stats.gamma.isf((1 - p) * above_two, prior.shape, scale=1 / prior.rate)
        case LKJ():
            points = 2 * stats.beta.ppf(p, prior.eta, prior.eta + prior.lean) - 1
        case Beta():
            points = stats.beta.ppf(p, prior.a, prior.b)
    return Estimate(*points.tolist())
