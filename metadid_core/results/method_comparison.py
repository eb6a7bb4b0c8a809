"""Compare the pooled model with the naive model and ordinary meta-analysis, and run Egger's test."""

from dataclasses import dataclass, replace
from itertools import accumulate, compress

import numpy as np
from scipy.special import ndtr

from metadid_core.engines import FitError
from metadid_core.model import (
    BASELINE_DIFFERENCE,
    EFFECT,
    NAIVE,
    Contrasts,
    Estimate,
    Flags,
    Floats,
    Model,
    compute_contrasts,
)
from metadid_core.results.classical import ClassicalEstimate, StudyMeans, meta_regression, reml
from metadid_core.results.fit import Fit, live_fit, variant
from metadid_core.results.per_study import design_totals, normal_interval, study_weights
from metadid_core.studies import DataError, Design, by_study
from metadid_core.wording import Units, departures, joined

ORDINARY = "Ordinary meta-analysis (REML)"
FINAL_VALUES, CHANGES = "Final values (studies with baselines)", "Change scores (studies with baselines)"


@dataclass(frozen=True)
class ClassicalResult:
    """The pooled effect, between-study SD and I² of an ordinary random-effects meta-analysis."""

    effect: Estimate
    tau: float
    i_squared: float | None


@dataclass(frozen=True, eq=False)
class ChangeAndFinal:
    """REML results for the `count` studies that have both groups' means before and after.

    They are pooled by change scores, by final values, and by the baseline difference (`start`) between the
    two.
    """

    count: int
    changes: ClassicalEstimate
    final_values: ClassicalEstimate
    start: ClassicalEstimate


@dataclass(frozen=True)
class EggerTest:
    """The result of Egger's test. `limit` is the effect extrapolated to a standard error of zero."""

    z: float
    limit: Estimate

    @property
    def p(self) -> float:
        """The two-sided p value."""
        return float(2 * ndtr(-abs(self.z)))


def classical_meta_analysis(fit: Fit) -> ClassicalResult:
    """Pool the studies' uncorrected estimates by ordinary random-effects meta-analysis (REML).

    Parameters
    ----------
    fit : Fit
        Supplies the studies, the scale and the interval level. Its priors and covariates are not used.

    Returns
    -------
    ClassicalResult
        `effect`, with a confidence interval, and `tau` are on the scale of `Fit.estimate`. `i_squared` is a
        fraction, or None for one study. A study with several rows counts once, by their mean.
    """
    found = ordinary_analysis(fit.model)
    effect = normal_interval(found.value, found.error, fit.settings.interval)
    return ClassicalResult(effect, found.tau, found.i_squared)


def ordinary_analysis(model: Model) -> ClassicalEstimate:
    """Pool every study's uncorrected effect by REML. The result has one weight for each row."""
    return _pooled(model, [EFFECT], np.ones(len(model.studies), bool))


def egger_test(fit: Fit) -> EggerTest | None:
    """Run the mixed-effects version of Egger's test on the studies' uncorrected estimates.

    Parameters
    ----------
    fit : Fit
        Supplies the studies, the scale and the interval level.

    Returns
    -------
    EggerTest or None
        `z`, `p`, and `limit`, the effect extrapolated to a standard error of zero. None if there are fewer
        than three studies, or if their standard errors are all equal.
    """
    model = fit.model
    _, values, errors = _by_study(model, model.contrasts, [EFFECT], np.ones(len(model.studies), bool))
    if len(values) < 3 or np.ptp(errors) < 1e-3 * errors.mean():
        return None
    line = meta_regression(values, errors, np.column_stack([np.ones_like(errors), errors]))
    (limit, slope), (limit_error, slope_error) = line.coefficients.tolist(), line.errors.tolist()
    return EggerTest(slope / slope_error, normal_interval(limit, limit_error, fit.settings.interval))


def _pooled(model: Model, readings: list[int], chosen: Flags) -> ClassicalEstimate:
    """Pool the sum of the given readings over the chosen rows by REML."""
    own = compute_contrasts(model.studies, model.settings, model.grouping, alone=True)
    studies, values, errors = _by_study(model, own, readings, chosen)
    pooled = reml(values, errors)
    return replace(pooled, weights=studies.shared_out(pooled.weights))


def _by_study(
    model: Model, taken: Contrasts, readings: list[int], chosen: Flags
) -> tuple[StudyMeans, Floats, Floats]:
    """Return the averaging of rows into studies, and each study's sum of readings with its standard error.

    A missing pre-post correlation takes its assumed value, as is usual in ordinary meta-analysis.
    """
    contrast, studies = np.eye(3)[readings].sum(axis=0), StudyMeans(list(compress(model.studies, chosen)))
    values = model.signs * (taken.values @ contrast)
    variances = taken.covariance(model.settings.rho_in_use) @ contrast @ contrast
    return studies, studies.mean(values[chosen]), studies.error(np.sqrt(variances[chosen]))


@dataclass(frozen=True, eq=False)
class MethodComparison:
    """The pooled model, the naive model and ordinary meta-analysis, applied to the same studies.

    `gap` divides the naive estimate minus the pooled one among the corrections. `change_and_final` is set
    only if a baseline difference makes change scores and final values disagree.
    """

    pooled: Fit
    naive: Fit
    estimates: dict[str, Estimate]  # by method
    design_weights: dict[str, dict[Design, float]]  # by method
    gap: dict[str, float]
    change_and_final: ChangeAndFinal | None

    @property
    def precision(self) -> float:
        """The width of the narrower of the pooled and naive intervals, which decides the rounding."""
        return min(each.upper - each.lower for each in (self.pooled.estimate(), self.naive.estimate()))

    @property
    def units(self) -> Units:
        """The fit's units, with one rounding for every number in the comparison."""
        return replace(self.pooled.units, precision=self.precision)

    @property
    def partial_estimates(self) -> list[float]:
        """The pooled estimate, followed by its value after each correction is removed in turn."""
        return list(accumulate(self.gap.values(), initial=self.estimates[departures.POOLED_MODEL].value))

    @property
    def printed_gap(self) -> dict[str, float]:
        """The parts of the gap as differences of rounded estimates, so that they add up as printed.

        Ratios are left exact, since a ratio of two rounded ratios can be off by more than its last digit.
        """
        if self.units.display.log_axis:
            return self.gap
        printed = [self.units.as_printed(point, self.precision) for point in self.partial_estimates]
        return dict(zip(self.gap, np.diff(printed).tolist(), strict=True))


def compare_methods(fit: Fit) -> MethodComparison:
    """Compare the pooled model with the naive model and ordinary meta-analysis, and split the naive gap.

    Parameters
    ----------
    fit : Fit
        The main analysis. The naive model keeps its studies, priors and covariates, but makes no correction.

    Returns
    -------
    MethodComparison
        `estimates` and `design_weights` are keyed by method. `gap` divides the naive estimate minus the pooled
        one among the corrections that cause it. All are on the scale of `Fit.estimate`.

    Raises
    ------
    FitError
        If the naive model cannot be fitted.
    """
    corrects = departures.corrections(fit.model)
    naive = live_fit(fit.analysis.with_settings(**departures.FACE_VALUE)) if corrects else fit
    ordinary = ordinary_analysis(fit.model)
    models = {departures.POOLED_MODEL: fit, departures.NAIVE_MODEL: naive}
    estimates = {name: each.estimate() for name, each in models.items()}
    estimates[ORDINARY] = normal_interval(ordinary.value, ordinary.error, fit.settings.interval)
    weights = {name: design_totals(each, study_weights(each)) for name, each in models.items()}
    weights[ORDINARY] = design_totals(fit, ordinary.weights)
    if both := change_and_final(fit):
        for label, found in ((CHANGES, both.changes), (FINAL_VALUES, both.final_values)):
            estimates[label] = normal_interval(found.value, found.error, fit.settings.interval)
    return MethodComparison(fit, naive, estimates, weights, _split_gap(fit, naive), both)


def change_and_final(fit: Fit) -> ChangeAndFinal | None:
    """Return the change-score and final-value analyses if a baseline difference makes them disagree.

    They must be over two standard errors apart, and the baseline difference must be within half of that gap.
    """
    model, controlled = fit.model, [study.traits.has_control for study in fit.model.studies]
    if not (complete := model.contrasts.seen[:, BASELINE_DIFFERENCE] & controlled).any():
        return None
    sums = ([EFFECT], [EFFECT, BASELINE_DIFFERENCE], [BASELINE_DIFFERENCE])
    changes, final, start = (_pooled(model, readings, complete) for readings in sums)
    apart, count = final.value - changes.value, len(by_study(compress(model.studies, complete)))
    disagree = abs(apart) > 2 * changes.error and abs(start.value / apart - 1) < 0.5
    return ChangeAndFinal(count, changes, final, start) if disagree else None


def _split_gap(fit: Fit, naive: Fit) -> dict[str, float]:
    """Divide the naive estimate minus the pooled one among the corrections, by refitting without each.

    Those made on request are removed first, starting with design offsets, which would absorb the rest. The parts
    for trend and imbalance are averaged over both orders of removal. If a refit fails, the gap is returned whole.
    """
    names, start, end = departures.corrections(fit.model), fit.estimate().value, naive.estimate().value
    if not names:
        return {}
    parts, plain = {}, fit
    try:
        for name in names[:-1]:
            here = plain.estimate().value
            if setting := departures.REQUESTED.get(name):
                plain = variant(plain, **{setting: departures.FACE_VALUE[setting]})
                parts[name] = plain.estimate().value - here
            else:  # the time trend, which the baseline imbalance follows
                no_trend, no_imbalance = (
                    variant(plain, **{own: NAIVE[own]}).estimate().value for own in NAIVE
                )
                parts[name] = ((no_trend - here) + (end - no_imbalance)) / 2
    except (DataError, FitError):
        return {f"{joined(names)} together": end - start}
    return parts | {names[-1]: end - start - sum(parts.values())}
