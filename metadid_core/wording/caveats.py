"""Warnings that limit how far a result can be trusted, and the headings under which warnings are grouped."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from metadid_core.model import (
    FOLLOW_UP_SLOPES,
    TREND,
    Estimate,
    Model,
    extrapolation,
    randomised_but_apart,
    regression,
)
from metadid_core.studies import Comparison, by_study, count_of, listed, numbers, words
from metadid_core.wording.units import Units, quantity_label

WEEKS = "Follow-up (weeks)"
_APART = (
    "In the studies that are marked as randomised, the groups differ at baseline in one direction, by more than "
    "chance usually gives. The model takes that difference as chance, which can change the estimate. "
    "Check that they were randomised. To see how much it matters, mark them as not randomised."
)
FEW_STUDIES = 5
IMPOSSIBLE_FALL = "An impossible fall"
#: The heading of each kind of data warning, and the codes of the warnings that it covers.
_DATA_HEADINGS = {
    "Results that may be counted twice": "total_row repeated_results repeated_effect rescaled_copy same_baseline",
    "Control groups that may be shared": "control_sizes_differ nearly_same_control same_control_events",
    "Studies that may use different units": "mixed_units two_kinds ratios",
    "Unusual means": "zero_means outlying_mean baseline_gap change_mismatch",
    "Unusual SDs or standard errors": "sd_like_se outlying_sd outlying_se impossible_sds",
    "Unusual effects": "outlying_effect off_centre_ratio",
    "Very small groups": "tiny_group",
    "Very unequal groups": "unequal_groups",
}


def column_title(column: str) -> str:
    """Return the heading to show for a covariate of the time trend."""
    return WEEKS if column == extrapolation.FOLLOW_UP else column


def extrapolation_warning(model: Model, column: str) -> str:
    """Return a warning if uncontrolled studies lie outside the control groups' range of a column, else empty text."""
    if not len(rows := np.flatnonzero(extrapolation.extrapolated_rows(model, column))):
        return ""
    values, count = extrapolation.column_values(model, column), len({model.studies[i].name for i in rows})
    subject = count_of(count).replace(" ", " uncontrolled ")
    if extrapolation.is_category(model, column):
        levels = listed(
            [f"“{level}”" for level in dict.fromkeys(regression.as_level(values[i]) for i in rows)]
        )
        return f"No control group has {column} {levels}, so the time trend of {subject} there was never measured."
    pools = model.random_effects.trend_pool
    lenders = model.contrasts.seen[:, TREND] & np.isin(pools, pools[rows])
    seen = [float(value) for value, lends in zip(values, lenders, strict=True) if lends and value is not None]
    span = " to ".join(dict.fromkeys(f"{end:g}".replace("-", "−") for end in (min(seen), max(seen))))
    what = f"follow-up ({span} weeks)" if column == extrapolation.FOLLOW_UP else f"{column} ({span})"
    slopes = {term.column for term in model.trend.slopes.values()}
    sloped = column in slopes or FOLLOW_UP_SLOPES["trend_covariates"] in model.trend.coefficients
    how = "is extrapolated" if sloped else "may differ from that of the control groups"
    lies, their = ("lies", "its") if count == 1 else ("lie", "their")
    return f"{subject} {lies} beyond the control groups in {what}, so {their} time trend {how}."


def data_heading(code: str) -> str:
    """Return the heading under which data warnings with this code are grouped."""
    return next((kind for kind, codes in _DATA_HEADINGS.items() if code in codes.split()), "Check your data")


def conflict_warning(model: Model, conflicts: Mapping[str, Sequence[Estimate]], units: Units) -> list[str]:
    """Return one warning that gives the prior's and the studies' interval for each parameter, or none."""
    sentences = []
    for name, (expected, given) in conflicts.items():
        own = units.for_parameter(name)
        sentences.append(
            f"For “{quantity_label(model, name)}” the prior expects {own.range(expected)}, "
            f"but the studies give {own.range(given)} ({own.level_name}s)."
        )
    return [f"The prior conflicts with the data. {' '.join(sentences)}"] if sentences else []


def caveats_of(model: Model, effect: Estimate, new_study: Estimate) -> dict[str, list[str]]:
    """Return the sentences that limit how far the result can be trusted, under a heading for each kind."""
    confounded = dict(_confounded(model))
    columns = (column for column in extrapolation.trend_columns(model) if column not in confounded)
    outside = (extrapolation_warning(model, column) for column in columns)
    few = "With fewer than five studies, the width of the interval depends on the prior for heterogeneity."
    groups = {
        "A bias that no study measured": _unmeasured(model),
        "Randomised groups that start apart": [_APART] * randomised_but_apart(model.studies, model.settings),
        "A covariate that is confounded with design": confounded.values(),
        "Covariates that may be mistyped": [*_coded_covariates(model), *_spellings(model)],
        "SDs estimated from few studies": _borrowed_ratio(model),
        "Uncontrolled studies unlike any control group": filter(None, outside),
        IMPOSSIBLE_FALL: _impossible_fall(model, effect, new_study),
        "Few studies": [few] * (len(by_study(model.studies)) < FEW_STUDIES),
    }
    return {heading: texts for heading, group in groups.items() if (texts := list(group))}


def _impossible_fall(model: Model, effect: Estimate, new_study: Estimate) -> Iterator[str]:
    """Warn if an interval on the percentage scale includes a fall of more than 100%."""
    is_percentage = model.settings.analysis_scale.divides_by_baseline and not model.by_direction
    if is_percentage and min(effect.lower, new_study.lower) < -1:
        which = "The interval" if effect.lower < -1 else "The prediction interval for a new study"
        yield (
            f"{which} reaches past a fall of 100%, which is more than there is to lose. "
            "These studies give too little information, or the outcome is not suited to percentages. "
            "A ratio of means never falls that far."
        )


def _unmeasured(model: Model) -> Iterator[str]:
    """Warn about studies whose time trend or baseline imbalance comes from the prior alone."""
    borrowing = model.borrowing
    tests = {"time trend": borrowing.guesses_trend, "baseline imbalance": borrowing.guesses_imbalance}
    blind = {bias: ids for bias, test in tests.items() if (ids := by_study(filter(test, model.studies)))}
    if not borrowing.informative:
        yield f"No study separates the effect from the {' or the '.join(blind)}, so the priors drive the answer."
        return
    for bias, names in blind.items():
        yield (
            f"No comparable study measured the {bias}, so what these studies say about the effect depends "
            f"on the prior for that bias: {listed(list(names))}."
        )


def _borrowed_ratio(model: Model) -> Iterator[str]:
    """Warn if the SD that the user chose to standardise by is estimated from few studies."""
    standardiser = model.standardiser
    lenders, borrowers = by_study(standardiser.ratio_lenders), by_study(standardiser.converted)
    few = len(lenders) < len(borrowers) or not standardiser.enough_for_ratio
    if lenders and few and model.settings.standardiser != "majority":
        yield (
            f"The SD chosen for standardising is missing from {count_of(len(borrowers))}. It is worked out "
            f"from the ratio of the SD after to the SD before, {standardiser.ratio:.2f}, which rests only on: "
            f"{listed(list(lenders))}."
        )


def _coded_covariates(model: Model) -> Iterator[str]:
    """Warn about covariate values that look like codes for missing data, such as 999."""
    for column in dict.fromkeys(term.column for term in model.regression.slopes.values() if not term.level):
        values = {study.id: float(study.extras[column] or 0) for study in model.studies}
        for code in numbers.MISSING_VALUE_CODES.intersection(values.values()):
            others = [value for value in values.values() if value != code]
            if numbers.stands_out(
                code, min(others), max(others), (max(others) - min(others)) / 2, floor=True
            ):
                names = listed([name for name, value in values.items() if value == code])
                yield f"{column} of {names}: {numbers.code_message(f'{code:g}')}"


def _spellings(model: Model) -> Iterator[str]:
    """Warn about categories of a covariate that differ only in spelling."""
    settings = model.settings
    named = {*settings.effect_columns, *settings.trend_columns}
    for column in filter(named.__contains__, model.studies[0].extras):
        cells = [study.extras[column] for study in model.studies]
        for typed, usual in dict(zip(cells, words.as_usually_spelt(cells), strict=True)).items():
            if typed != usual:
                yield f"In {column}, “{typed}” and “{usual}” are two categories until you spell them alike."


def _confounded(model: Model) -> Iterator[tuple[str, str]]:
    """Yield (column, warning) for each covariate that separates the weaker designs from the stronger ones."""
    settings, borrowing = model.settings, model.borrowing
    weak, strong = list[Comparison](), list[Comparison]()
    for study in model.studies:
        (weak if not study.traits.has_control or borrowing.borrows_imbalance(study) else strong).append(study)
    if not weak or not strong:
        return
    for column in settings.effect_columns:
        if column in settings.covariates and regression.is_numeric(model.studies, column):
            own, others = ([float(study.extras[column] or 0) for study in group] for group in (weak, strong))
            parted = [] if any(min(others) <= value <= max(others) for value in own) else weak
        else:
            covered = set(regression.levels(strong, column))
            parted = [study for study in weak if regression.as_level(study.extras[column]) not in covered]
        if parted:
            values = listed([f"“{level}”" for level in regression.levels(parted, column)])
            uncontrolled = all(not study.traits.has_control for study in parted)
            kind = "controlled study" if uncontrolled else "randomised or controlled before-after study"
            bias = "time trend" if uncontrolled else "baseline imbalance or time trend"
            risk = f"What looks like a different effect there could be a different {bias}."
            yield column, f"Where {column} is {values}, there is no {kind}. {risk}"
