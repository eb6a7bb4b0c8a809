"""Summaries of a fit that several screens show: the probability of benefit, sentences and the table of estimates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metadid_core.engines import POOLED
from metadid_core.model import (
    BETA,
    FOLLOW_UP_SLOPES,
    GAP,
    Estimate,
    Term,
    posterior_predictive,
    probability_below,
    typical_follow_up,
)
from metadid_core.results import Fit, baseline_fit, compare_methods, per_study
from metadid_core.studies import by_study, count_of
from metadid_core.wording import (
    departures,
    joined,
    on_effect_scale,
    parameter_label,
    quantity_label,
    share,
)

NAIVE = (
    "The naive model takes every study at face value, with no correction for time trend, baseline imbalance "
    "or design."
)
TICKS = "Each blue tick shows how far one control group's change was from the time trend expected for it."
# A cause of the naive gap goes unnamed if it is below this share of the largest cause.
MINOR = 0.1


@dataclass(frozen=True)
class BenefitProbability:
    """The probability that the effect passes a boundary, with a label for the screen."""

    label: str
    probability: float
    boundary: float  # on the effect's axis


def probability_of_benefit(fit: Fit, parameter: str = POOLED) -> BenefitProbability:
    """Return the probability that the effect exceeds the smallest effect that matters, in the direction of
    benefit.

    If no direction of benefit is set, the direction of the pooled estimate is used.
    """
    threshold = fit.settings.threshold
    rises = fit.benefit == "higher" if fit.benefit else fit.estimate().value > 0
    sign = 1.0 if rises else -1.0
    what = "benefit" if fit.benefit else "a rise" if rises else "a fall"
    size = f" over {threshold_text(fit, sign * threshold)}" if threshold else ""
    below = probability_below(fit.marginal(parameter), sign * threshold)
    return BenefitProbability(f"Probability of {what}{size}", 1 - below if rises else below, sign * threshold)


def threshold_text(fit: Fit, boundary: float) -> str:
    """Return the smallest effect that matters with its unit, such as "3 points" or "10%"."""
    return fit.units.chosen_size(boundary, fit.mixed_directions, named=not fit.units.display.is_percent)


def why_naive_differs(fit: Fit, naive: Estimate) -> str:
    """Return one sentence on why the naive effect differs from the pooled one, or that it does not."""
    units = fit.common_units
    if units.center(naive) == units.center(fit.estimate()):
        return "Here the correction leaves the estimate almost unchanged."
    gap = compare_methods(fit).gap
    minor = [name for name, part in gap.items() if abs(part) < MINOR * max(map(abs, gap.values()))]
    rows, rules, mistaken = fit.model.studies, fit.model.borrowing, []
    uncontrolled = [row for row in rows if rules.borrows_trend(row) and not row.traits.has_control]
    post_only = [row for row in rows if rules.borrows_imbalance(row) and row.traits.is_post_only]
    if departures.TIME_TREND not in minor and (count := len(by_study(uncontrolled))):
        mistaken.append(f"change that would have happened anyway ({count_of(count)} without a control group)")
    if departures.IMBALANCE not in minor and (count := len(by_study(post_only))):
        mistaken.append(f"any difference the groups started with ({count_of(count)} without a baseline)")
    requested = departures.requested_corrections(rows, fit.settings)
    if departures.REGRESSION in requested and departures.REGRESSION not in minor:
        mistaken.append(departures.REGRESSION)
    if departures.TREATED_TREND in requested and departures.TREATED_TREND not in minor:
        mistaken.append(f"the {departures.TREATED_TREND}")
    reasons = [f"credits the treatment with {joined(mistaken)}"] if mistaken else []
    if departures.OFFSETS in requested and departures.OFFSETS not in minor:
        reasons.append("assumes that the effect is the same in every design")
    return f"They differ because the naive effect {', and '.join(reasons) or 'leaves out this correction'}."


def second_result_sentence(fit: Fit) -> str:
    """Return a sentence giving the pooled effect under the other assumption about regression to the mean, or ""."""
    if not (other := fit.second_result):
        return ""
    share = other.settings.regression_to_mean
    assumed = (
        f"if {departures.closing(share)} (regression to the mean)"
        if share
        else "with no regression to the mean"
    )
    return f"The conclusion is different {assumed}: the pooled effect is then {other.units.full(other.estimate())}."


def trend_sentence(fit: Fit) -> str | None:
    """Return a sentence giving each mean time trend and, where it differs, the trend of uncontrolled studies."""
    model, units, parts = fit.model, fit.units, []
    taken, slopes = posterior_predictive.mean_values(model, fit.medians)[0, :, BETA], model.trend.coefficients
    causes = {
        "their follow-up": FOLLOW_UP_SLOPES["trend_covariates"] in slopes,
        "their covariates": model.trend.slopes,
        "the extra trend": slopes and model.trend_shifts.any(),
        "the difference that the model finds in their results": GAP in slopes,
    }
    given = f", given {joined([cause for cause, acts in causes.items() if acts], most=4)}" if slopes else ""
    for place in np.unique(model.random_effects.trend_pool[model.adds_trend]):
        name = list(model.random_effects.pools)[place]
        rows = model.adds_trend & (model.random_effects.trend_pool == place)
        trend = fit.estimate(name)
        shared, width = units.center(trend), trend.upper - trend.lower
        own = units.number(float(np.average(taken[rows], weights=model.grouping.weights[rows])), width)
        differs = f", and {own} in uncontrolled studies{given}" * (own != shared)
        percent = f" ({units.difference(trend.value, False)} than at baseline)" * units.display.log_axis
        parts.append(f"{parameter_label(name)}: {units.size(shared)}{percent}{differs}.")
    return " ".join(parts) or None


def uncontrolled_weight_sentence(fit: Fit) -> str:
    """Return a sentence giving the uncontrolled studies' share of the weight."""
    count = fit.design_counts["pp"]
    which = "uncontrolled study has" if count == 1 else f"{count:,} uncontrolled studies have"
    return f"The {which} {share(_uncontrolled_weight(fit))} of the weight."


def extra_trend_sentence(fit: Fit) -> str:
    """Return a sentence on how the extra trend lowered the uncontrolled studies' weight, or "" if it did not."""
    if not (fit.model.trend_shifts.any() and fit.model.borrowing.borrowers):
        return ""
    now, without = _uncontrolled_weight(fit), _uncontrolled_weight(baseline_fit(fit, ["pp_trend_shift"]))
    if without - now < per_study.REWEIGHTED:
        return ""
    return (
        "With this extra trend the uncontrolled studies disagree with the controlled ones, so their share of the "
        f"weight falls from {share(without)} to {share(now)}. That limits how far the extra trend moves the estimate."
    )


def _uncontrolled_weight(fit: Fit) -> float:
    """Return the total weight of the uncontrolled studies, from 0 to 1."""
    uncontrolled = [not row.traits.has_control for row in fit.model.studies]
    return max(float(per_study.study_weights(fit)[uncontrolled].sum()), 0)


def pooled_meaning(fit: Fit) -> str | None:
    """Return a sentence on which design and covariate values the pooled effect refers to, or None if it is all."""
    regression, parts = fit.model.regression, []
    if departures.has_offsets(fit.model):
        parts.append("a controlled before-after design")

    def at_reference(terms: Iterable[Term]) -> str:
        """Describe the covariates at their reference values: zero, or the reference category."""
        values = {t.column: "0" if t.level is None else f"“{t.against}”" for t in terms}
        return " and ".join(f"{column} at {value}" for column, value in values.items())

    if regression.slopes:
        centered = fit.settings.center_covariates
        parts.append("average covariates" if centered else at_reference(regression.slopes.values()))
    if FOLLOW_UP_SLOPES["covariates"] in regression.coefficients:
        parts.append(f"a follow-up of {typical_follow_up(fit.model.studies, fit.model.grouping):.3g} weeks")
    if regression.multipliers:
        parts.append(at_reference(regression.multipliers.values()))
    return f"The pooled effect is that of a study with {', and '.join(parts)}." if parts else None


def in_real_units(effect: Estimate, yardstick: float) -> Estimate:
    """Convert a relative or standardised effect to the outcome's units, given the baseline mean or SD."""
    return Estimate(effect.value * yardstick, effect.lower * yardstick, effect.upper * yardstick)


def parameter_table(fit: Fit) -> pd.DataFrame:
    """Return a table of each parameter's estimate, interval, unit and prior, as text.

    Numbers are rounded like the pooled effect, except for covariates' slopes, which can be of any size.
    """
    rows, common = [], fit.common_units
    for name in fit.parameters:
        units, estimate = (fit.units if "_cov[" in name else common).for_parameter(name), fit.estimate(name)
        rows.append(
            {
                "Quantity": quantity_label(fit.model, name),
                "Estimate": units.center(estimate),
                units.level_name: units.range(estimate),
                "Unit": units.name if on_effect_scale(name) else "",
                "Prior": prior_text(fit, name) if name in fit.model.priors else "",
            }
        )
    return pd.DataFrame(rows)


def prior_text(fit: Fit, parameter: str) -> str:
    """Return a parameter's prior in words, in the units on screen."""
    return departures.prior_in_words(fit.model.priors[parameter], parameter, fit.units)


def rows_caption(fit: Fit, count: int) -> str:
    """Return the caption of a leave-one-out chart that draws at most `count` studies."""
    studies = len(by_study(fit.model.studies))
    whole = " and all its arms, measures and follow-ups" * (studies < len(fit.model.studies))
    caption = f"Each row is the pooled effect without that study{whole}, from the most influential down."
    if studies <= count:
        return caption
    return f"{caption} Only {count} are drawn, and those that change the conclusion are chosen first."
