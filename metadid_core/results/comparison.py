"""The pooled model beside the naive one and ordinary meta-analysis, and why they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Floats
from metadid_core.model.settings import NAIVE, why_inert
from metadid_core.results.classical import ordinary_analysis
from metadid_core.results.estimate import Estimate
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.studies import normal_interval
from metadid_core.results.weights import study_weights
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import DESIGNS, Design

POOLED_MODEL, NAIVE_MODEL = "Pooled model", "Naive model"
ORDINARY, DID_ONLY = "Ordinary meta-analysis (REML)", "Controlled before-after studies only"
# A gap below this share of the interval's width is too small to explain.
NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class Gap:
    """The naive estimate less the pooled one, and the parts of it that are trend and imbalance."""

    trend: float
    imbalance: float

    @property
    def total(self) -> float:
        return self.trend + self.imbalance


@dataclass(frozen=True, eq=False)
class Comparison:
    pooled: Fit
    naive: Fit
    estimates: dict[str, Estimate]  # by method
    design_weights: dict[str, dict[Design, float]]  # by method
    gap: Gap


def variant(fit: Fit, **changes: Any) -> Fit:
    """The live fit with these settings changed, or `fit` itself if none of the changes can matter."""
    matter = {
        name: value
        for name, value in changes.items()
        if getattr(fit.settings, name) != value and not why_inert(name, fit.model.studies, fit.settings)
    }
    return live_fit(fit.analysis.with_settings(**matter)) if matter else fit


def baseline_fit(fit: Fit, names: Sequence[str]) -> Fit:
    """The live fit with these settings at their defaults, or `fit` itself where the defaults give none."""
    try:
        return live_fit(Analysis(fit.analysis.data, fit.settings.reset(names)))
    except (DataError, FitError):
        return fit


def compare(fit: Fit) -> Comparison:
    """The pooled model has the user's settings; the naive one fixes their trend and imbalance at zero."""
    naive, ordinary = variant(fit, **NAIVE), ordinary_analysis(fit.model)
    estimates = {
        POOLED_MODEL: fit.estimate(),
        NAIVE_MODEL: naive.estimate(),
        ORDINARY: normal_interval(ordinary.value, ordinary.error, fit.settings.interval),
    }
    weights = {
        POOLED_MODEL: design_totals(fit, study_weights(fit)),
        NAIVE_MODEL: design_totals(naive, study_weights(naive)),
        ORDINARY: design_totals(fit, ordinary.weights),
    }
    if strong := _did_only(fit):
        estimates[DID_ONLY] = strong.estimate()
        weights[DID_ONLY] = design_totals(strong, study_weights(strong))
    return Comparison(fit, naive, estimates, weights, _split_gap(fit, naive))


def _did_only(fit: Fit) -> Fit | None:
    weaker = [study.id for study in fit.model.studies if study.design in ("rct", "pp")]
    if not weaker:
        return fit
    try:
        return live_fit(fit.analysis.with_settings(exclude=[*fit.settings.exclude, *weaker]))
    except (DataError, FitError):  # none is left, or too few for the covariates
        return None


def design_totals(fit: Fit, weights: Floats) -> dict[Design, float]:
    return {d: float(weights[fit.model.of_design(d)].sum()) for d in DESIGNS if fit.design_counts[d]}


def _split_gap(fit: Fit, naive: Fit) -> Gap:
    """Switch one assumption at a time, and average over the two orders."""
    neither, both = fit.estimate().value, naive.estimate().value
    no_trend = variant(fit, time_trend="fixed_zero").estimate().value
    no_imbalance = variant(fit, baseline_imbalance="fixed_zero").estimate().value
    trend = ((no_trend - neither) + (both - no_imbalance)) / 2
    return Gap(trend, both - neither - trend)


def gap_sentence(comparison: Comparison) -> str:
    fit, gap = comparison.pooled, comparison.gap
    if comparison.naive is fit:
        if any(getattr(fit.settings, name) == value for name, value in NAIVE.items()):
            return "Your assumptions already are the naive model's, so there is no gap to explain."
        return (
            "The naive and pooled models are the same: no study here has to borrow a trend or an imbalance."
        )
    width = fit.estimate().upper - fit.estimate().lower
    trend, imbalance = (fit.units.number(part, width) for part in (gap.trend, gap.imbalance))
    if abs(gap.total) >= NEGLIGIBLE * width:
        return (
            f"The naive model moves the estimate by {fit.units.amount(gap.total, width)}: {trend} is time trend "
            f"booked as treatment, and {imbalance} is baseline imbalance."
        )
    if abs(gap.trend) >= NEGLIGIBLE * width:
        return (
            f"The naive and pooled models agree by luck: trend ({trend}) and imbalance ({imbalance}) cancel."
        )
    return (
        "The naive and pooled models agree: trend and imbalance are too small, or the studies that "
        "lack them weigh too little, to move the estimate."
    )
