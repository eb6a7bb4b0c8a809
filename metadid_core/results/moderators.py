"""Meta-regression: how the effect and the time trend depend on the studies' characteristics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from metadid_core.engines import POOLED
from metadid_core.model import (
    FOLLOW_UP_SLOPES,
    GAP,
    TREND,
    Draws,
    Estimate,
    Floats,
    Value,
    estimate,
    extrapolation,
    probability_below,
    regression,
    typical_follow_up,
)
from metadid_core.results.fit import Fit
from metadid_core.results.per_study import normal_interval, observed_contrast
from metadid_core.studies import DESIGN_LABELS, Comparison
from metadid_core.wording import apart_from_extra_trend, caveats, chance, parameter_label, ways

_PER_DOUBLING = FOLLOW_UP_SLOPES["covariates"]
_TREND_PER_DOUBLING = FOLLOW_UP_SLOPES["trend_covariates"]


@dataclass(frozen=True)
class Covariate:
    """A covariate of the effect: numeric with one value for each row, or categorical with its levels."""

    column: str
    values: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return f"Effect by {'follow-up' if self.column == caveats.WEEKS else self.column}"


def covariates(fit: Fit) -> list[Covariate]:
    """Return the fit's covariates of the effect, including follow-up if the effect depends on it."""
    studies, settings = fit.model.studies, fit.settings
    numeric = [column for column in settings.covariates if regression.is_numeric(studies, column)]
    chosen = [
        Covariate(column, values=tuple(float(study.extras[column] or 0) for study in studies))
        if column in numeric
        else Covariate(column, levels=tuple(regression.levels(studies, column)))
        for column in settings.effect_columns
    ]
    if _PER_DOUBLING not in fit.model.regression.coefficients:
        return chosen
    typical = typical_follow_up(studies, fit.model.grouping)
    return [*chosen, Covariate(caveats.WEEKS, values=tuple(study.follow_up or typical for study in studies))]


def predict(fit: Fit, at: Mapping[str, Value]) -> Estimate:
    """Estimate the mean effect at these covariate values, with other covariates at their averages."""
    weights = contrast(fit, at, fit.posterior.points)
    return estimate(fit.posterior.of_sum(fit.model, weights), fit.settings.interval)


def contrast(fit: Fit, at: Mapping[str, Value], draws: Draws) -> dict[str, Floats]:
    """Return each coefficient's weight in the mean effect at these covariate values, each of shape (draws,)."""
    regression, grouping, factor = fit.model.regression, fit.model.grouping, np.ones_like(draws[POOLED])
    shares = grouping.weights @ regression.membership
    for (name, term), share in zip(regression.multipliers.items(), shares, strict=True):
        factor *= draws[name] ** (term.at(at[term.column]) if term.column in at else share)
    averages = dict(zip(regression.coefficients, grouping.weights @ regression.design, strict=True))
    weights = {POOLED: factor}
    if caveats.WEEKS in at and _PER_DOUBLING in averages:
        weights[_PER_DOUBLING] = factor * _doublings(fit, at[caveats.WEEKS])
    return weights | {
        name: factor * (term.at(at[term.column]) if term.column in at else averages[name])
        for name, term in regression.slopes.items()
    }


def _doublings(fit: Fit, weeks: Value) -> float:
    """Return how many times the typical follow-up must be doubled to reach this one."""
    return float(np.log2(float(weeks) / typical_follow_up(fit.model.studies, fit.model.grouping)))


def regression_band(fit: Fit, covariate: Covariate) -> list[tuple[float, Estimate]]:
    """Return the mean effect at 25 values across a covariate's range, for drawing the fitted line."""
    draws, band = fit.posterior.draws, []
    spaced = np.geomspace if covariate.column == caveats.WEEKS else np.linspace
    for x in spaced(min(covariate.values), max(covariate.values), 25).tolist():
        terms = [weight * draws[name] for name, weight in contrast(fit, {covariate.column: x}, draws).items()]
        band.append((x, estimate(np.sum(terms, axis=0), fit.settings.interval)))
    return band


def coefficient_sentences(fit: Fit) -> list[str]:
    """Return a sentence for each design offset, slope and multiplier of the meta-regression.

    An unadjusted categorical covariate has none, because its subgroups already give the difference.
    """
    regression, differences = fit.model.regression, {}
    for design, label in DESIGN_LABELS.items():
        differences[f"delta_{design}"] = f"{label} studies differ in effect from controlled before-after ones"
    for name, term in regression.slopes.items():
        if term.level is None:
            differences[name] = f"With each extra unit of {term.column}, the effect changes"
        elif len(covariates(fit)) > 1:
            differences[name] = (
                f"Between studies that are otherwise alike, the effect where {term.column} is {term.level} "
                f"differs from that for {term.against}"
            )
    differences[_PER_DOUBLING] = "With each doubling of follow-up, the effect changes"
    sentences = []
    for name in filter(regression.coefficients.__contains__, differences):
        falls = probability_below(fit.marginal(name), 0)
        sentences.append(
            f"{differences[name]} by {fit.units.full_change(fit.estimate(name))}. "
            "The probability that the difference is "
            f"{'downward' if falls > 0.5 else 'upward'} is {chance(max(falls, 1 - falls))}."
        )
    effect = fit.units.for_spread().name if fit.units.display.log_axis else "effect"
    for name, term in regression.multipliers.items():
        factor, plain = fit.estimate(name), fit.units.for_parameter(name)
        sentences.append(
            f"Where {term.column} is {term.level}, the {effect} is {plain.center(factor)} times that for the "
            f"reference, {term.against} ({plain.level_name} {plain.range(factor)})."
        )
    return sentences


@dataclass(frozen=True)
class ControlChange:
    """One control group's observed change, with its row's index in the model."""

    study: Comparison
    row: int
    change: Estimate
    pool: str  # the mean trend that it informs


def control_changes(fit: Fit) -> list[ControlChange]:
    """Return each control group's change, lowest first. A shared control group is listed once."""
    model, (values, errors) = fit.model, observed_contrast(fit, TREND)
    pools, changes = list(model.random_effects.pools), []
    for i in extrapolation.control_rows(model).tolist():
        change = normal_interval(values[i], errors[i], fit.settings.interval)
        changes.append(ControlChange(model.studies[i], i, change, pools[model.random_effects.trend_pool[i]]))
    return sorted(changes, key=lambda row: row.change.value)


def trend_at(fit: Fit, pool: str, column: str, value: Value) -> Estimate:
    """Estimate the mean time trend at one value of a column, with other covariates at their averages.

    The estimate comes from the draws, which are precise enough for drawing a line.
    """
    model, draws = fit.model, fit.posterior.draws
    weights = {name: term.at(value) for name, term in model.trend.slopes.items() if term.column == column}
    if column == extrapolation.FOLLOW_UP and _TREND_PER_DOUBLING in model.trend.coefficients:
        weights[_TREND_PER_DOUBLING] = _doublings(fit, value)
    sign = model.signs[model.random_effects.trend_pool == list(model.random_effects.pools).index(pool)][0]
    moved = sum(sign * weight * draws[name] for name, weight in weights.items())
    return estimate(draws[pool] + moved, fit.settings.interval)


def trend_sentences(fit: Fit) -> Iterator[tuple[str, str]]:
    """Yield a label and an estimate in words for each mean time trend and each of its slopes."""
    model, ratios = fit.model, fit.units.display.log_axis
    turned = f"; above {fit.units.null_name} is {ways(True)[1]}" if fit.mixed_directions else ""

    def size(name: str) -> str:
        """Format the named parameter's estimate as a change, with its unit and interval."""
        return fit.units.full_change(fit.estimate(name))

    sloped = model.trend.coefficients.keys() - {GAP}
    for name in model.random_effects.pools:
        if name.startswith("time_trend_mean"):
            percent = (
                f", or {fit.units.difference(fit.estimate(name).value, False)} than at baseline" * ratios
            )
            yield parameter_label(name), size(name) + percent + ", in an average study" * bool(sloped)
    if _TREND_PER_DOUBLING in sloped:
        yield "With each doubling of follow-up", size(_TREND_PER_DOUBLING) + turned
    for name, term in model.trend.slopes.items():
        if extrapolation.is_category(model, term.column):
            yield f"Where {term.column} is {term.level}, against {term.against}", size(name) + turned
        else:
            yield f"With each extra unit of {term.column}", size(name) + turned
    if GAP in model.coefficients:
        apart = apart_from_extra_trend(model)
        yield f"Time trend in uncontrolled studies, relative to control groups{apart}", size(GAP) + turned
