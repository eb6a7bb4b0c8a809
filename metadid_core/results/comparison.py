"""The pooled model beside the naive one and ordinary meta-analysis, and why they differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Floats
from metadid_core.model.estimate import Estimate
from metadid_core.model.settings import NAIVE, why_inert
from metadid_core.results.classical import BothWays, both_ways, ordinary_analysis
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.sensitivity.trials import listed
from metadid_core.results.studies import normal_interval
from metadid_core.results.weights import study_weights
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import DESIGNS, Design
from metadid_core.wording.corrections import (
    FACE_VALUE,
    IMBALANCE,
    OFFSETS,
    TIME_TREND,
    Bias,
    biases,
    corrections,
    has_offsets,
)
from metadid_core.wording.printing import share, steps_between
from metadid_core.wording.units import Units

POOLED_MODEL, NAIVE_MODEL = "Pooled model", "Naive model"
ORDINARY, DID_ONLY = "Ordinary meta-analysis (REML)", "Controlled before-after studies only"
FINAL_VALUES, CHANGES = "With baselines: final values (REML)", "With baselines: changes (REML)"
# A gap below this share of the narrower interval is too small to explain.
NEGLIGIBLE = 0.1
# Two intervals differ in a way worth telling when one is this many times as wide.
WIDER = 1.5


@dataclass(frozen=True, eq=False)
class Comparison:
    pooled: Fit
    naive: Fit
    estimates: dict[str, Estimate]  # by method
    design_weights: dict[str, dict[Design, float]]  # by method
    gap: dict[str, float]  # the naive estimate less the pooled one, by the correction that makes each part
    uneven_start: BothWays | None  # where final values and changes tell different stories

    @property
    def precision(self) -> float:
        return min(_width(self.estimates[model]) for model in (POOLED_MODEL, NAIVE_MODEL))

    @property
    def units(self) -> Units:
        """One rounding for every number of the comparison."""
        return replace(self.pooled.units, precision=self.precision)

    @property
    def waypoints(self) -> list[float]:
        """The pooled estimate, and where it stands as each correction is dropped."""
        return list(accumulate(self.gap.values(), initial=self.estimates[POOLED_MODEL].value))

    @property
    def printed_gap(self) -> dict[str, float]:
        return dict(zip(self.gap, steps_between(self.waypoints, self.units, self.precision), strict=True))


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
    """The pooled model has the user's settings; the naive one takes the same studies at face value."""
    naive = live_fit(fit.analysis.with_settings(**FACE_VALUE)) if corrections(fit.model) else fit
    ordinary = ordinary_analysis(fit.model)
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
    if uneven := _uneven_start(fit):
        for label, found in ((CHANGES, uneven.changes), (FINAL_VALUES, uneven.final_values)):
            estimates[label] = normal_interval(found.value, found.error, fit.settings.interval)
    return Comparison(fit, naive, estimates, weights, _split_gap(fit, naive), uneven)


def _did_only(fit: Fit) -> Fit | None:
    weaker = [study.id for study in fit.model.studies if study.design in ("rct", "pp")]
    if not weaker:
        return fit
    try:
        return live_fit(fit.analysis.with_settings(exclude=[*fit.settings.exclude, *weaker]))
    except (DataError, FitError):  # none is left, or too few for the covariates
        return None


def _uneven_start(fit: Fit) -> BothWays | None:
    """Only where the two ways lie over two standard errors apart, and the start accounts for that."""
    if found := both_ways(fit.model):
        apart = found.final_values.value - found.changes.value
        if abs(apart) > 2 * found.changes.error and abs(found.start.value / apart - 1) < 0.5:
            return found
    return None


def design_totals(fit: Fit, weights: Floats) -> dict[Design, float]:
    return {d: float(weights[fit.model.of_design(d)].sum()) for d in DESIGNS if fit.design_counts[d]}


def _split_gap(fit: Fit, naive: Fit) -> dict[str, float]:
    """Offsets go first, since they would absorb the rest. Trend and imbalance take the mean of both orders."""
    names, start, end = corrections(fit.model), fit.estimate().value, naive.estimate().value
    if len(names) < 2:
        return dict.fromkeys(names, end - start)
    try:
        plain = variant(fit, design_effects=False) if has_offsets(fit.model) else fit
        without = [
            variant(plain, **{b.setting: NAIVE[b.setting]}).estimate().value for b in biases(fit.model)
        ]
    except (DataError, FitError):
        return {f"{listed(names)} together": end - start}
    middle = plain.estimate().value
    parts = {OFFSETS: middle - start}
    if len(without) == 1:
        parts[names[-1]] = end - middle
    else:
        no_trend, no_imbalance = without
        parts[TIME_TREND] = ((no_trend - middle) + (end - no_imbalance)) / 2
        parts[IMBALANCE] = end - middle - parts[TIME_TREND]
    return {name: parts[name] for name in names}


def gap_sentence(comparison: Comparison) -> str:
    return " ".join(gap_sentences(comparison))


def gap_sentences(comparison: Comparison) -> list[str]:
    """How the naive estimate differs from the pooled one, and then what explains that."""
    return [
        *_gap(comparison),
        *_held_by_priors(comparison),
        *_unmeasured(comparison),
        *_final_values(comparison),
    ]


def _gap(comparison: Comparison) -> Iterator[str]:
    fit, gap, precision = comparison.pooled, comparison.printed_gap, comparison.precision
    units, ignored, total = fit.units, _ignored(fit), sum(gap.values())
    if not gap:
        reason = ignored or "no study here has to borrow a trend or an imbalance"
        yield f"The naive and pooled models are the same: {reason}."
        return

    numbers = {name: units.number(part, precision) for name, part in gap.items()}
    if abs(total) >= NEGLIGIBLE * precision:
        parts = [f"{numbers[name] if len(gap) > 1 else 'all of it'} is {_cause(fit, name)}" for name in gap]
        yield f"The naive model moves the estimate by {units.amount(total, precision)}: {listed(parts)}."
    elif min(gap.values()) <= -NEGLIGIBLE * precision and max(gap.values()) >= NEGLIGIBLE * precision:
        parts = [f"{name} ({number})" for name, number in numbers.items()]
        yield f"The naive and pooled estimates agree by luck: {listed(parts)} all but cancel."
    else:
        moved = f"moves it by only {units.amount(total, precision)}" if total else "does not move it"
        small = f"dropping the {listed(corrections(fit.model))} {moved}"
        yield f"The naive estimate agrees with the pooled one: {f'{ignored}, and ' if ignored else ''}{small}."
        yield from (_size(comparison, bias) for bias in biases(fit.model) if bias.measured)
        if _width(fit.estimate()) >= WIDER * _width(comparison.naive.estimate()):
            yield "The naive interval is much narrower, since it admits no doubt about the corrections."
        return
    if ignored:
        yield f"Like the naive model, {ignored}."


def _ignored(fit: Fit) -> str:
    """The biases that some study lacks and that the user has already set to none."""
    names = [
        name
        for name, setting in ((TIME_TREND, "time_trend"), (IMBALANCE, "baseline_imbalance"))
        if getattr(fit.settings, setting) == NAIVE[setting]
        and not why_inert(setting, fit.model.studies, fit.settings)
    ]
    return f"your assumptions allow no {' or '.join(names)} where it was not measured" if names else ""


def _cause(fit: Fit, name: str) -> str:
    if name == OFFSETS:
        return "what your design offsets take up"
    if name == TIME_TREND and fit.model.trend_shifts.any():
        return "time trend (with your extra trend)"
    # Without uncontrolled studies the trend only changes what a percentage is of.
    return "time trend booked as treatment" if name == TIME_TREND and fit.model.adds_trend.any() else name


def _size(comparison: Comparison, bias: Bias) -> str:
    """The two things that decide how much a bias matters."""
    fit = comparison.pooled
    sizes = [
        comparison.units.center(fit.estimate(mean))
        + (f" where {way[:-1]} is better" if (way := mean.partition("[")[2]) else "")
        for mean in bias.means
    ]
    shifted = ", before your extra trend" if bias.name == TIME_TREND and fit.model.trend_shifts.any() else ""
    weight = float(study_weights(comparison.naive)[bias.lacking].sum())
    return (
        f"The mean {bias.name} is {listed(sizes)}{shifted}, and the studies that lack it have "
        f"{share(weight)} of the naive model's weight."
    )


def _held_by_priors(comparison: Comparison) -> Iterator[str]:
    """The naive model keeps the user's priors, which can hold both models far from face value."""
    naive, ordinary = comparison.estimates[NAIVE_MODEL], comparison.estimates[ORDINARY]
    if comparison.naive.settings.priors.chosen() and not naive.lower <= ordinary.value <= naive.upper:
        free = baseline_fit(comparison.naive, ["priors"]).estimate()
        if free.lower <= ordinary.value <= free.upper:
            face = comparison.units.center(ordinary)
            yield f"Both models have your priors, which keep the naive one from the face value of {face}."


def _unmeasured(comparison: Comparison) -> Iterator[str]:
    fit = comparison.pooled
    if names := [bias.name for bias in biases(fit.model) if not bias.measured]:
        which = "In at least one direction, no" if fit.mixed_directions else "No"
        yield f"{which} study measures the {' or the '.join(names)}, so correcting for it leans on the priors."


def _final_values(comparison: Comparison) -> Iterator[str]:
    if uneven := comparison.uneven_start:
        units, precision, start = comparison.units, comparison.precision, uneven.start.value
        changes, final = uneven.changes.value, uneven.final_values.value
        # Each way has weights of its own, so the three numbers need not add up.
        (apart,) = steps_between([changes, final], units, precision)
        because = (
            "because"
            if units.number(apart, precision) == units.number(start, precision)
            else "largely because"
        )
        down, up = ("worse", "better") if comparison.pooled.mixed_directions else ("lower", "higher")
        studies = "the one study" if uneven.count == 1 else f"the {uneven.count:,} studies"
        yield (
            f"In {studies} with both arms' baselines, final values give {units.number(final, precision)} and "
            f"changes give {units.number(changes, precision)}, {because} the treated start "
            f"{units.amount(abs(start), precision)} {down if start < 0 else up} than the controls."
        )
        if any(study.randomised and study.design == "did" for study in comparison.pooled.model.studies):
            yield "Where a study is marked as randomised, the models put such a start down to chance."


def _width(estimate: Estimate) -> float:
    return estimate.upper - estimate.lower
