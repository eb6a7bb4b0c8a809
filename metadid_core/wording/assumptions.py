"""Sentences that state the model's assumptions about these studies, for screens, notes and reports."""

from collections.abc import Iterator, Sequence

from metadid_core.model.correlations import lacking_rho
from metadid_core.model.model import Model
from metadid_core.model.regression import GAP
from metadid_core.studies.lists import count_of, listed
from metadid_core.studies.study import Study, by_study
from metadid_core.wording.units import Units


def bias_sentences(model: Model, units: Units) -> list[str]:
    """Return the sentences that state what is assumed about time trends and baseline imbalance."""
    return [
        *_parallel_trends(model),
        *control_mean_sentences(model),
        *_trend(model, units),
        *_imbalance(model),
        *randomised_sentences(model),
    ]


def control_mean_sentences(model: Model) -> Iterator[str]:
    """Yield a sentence if post-only effects are percentages of the control mean instead of the baseline."""
    if not (studies := list(filter(model.borrowing.of_control_mean, model.studies))):
        return
    if all(study.traits.is_post_only for study in model.studies):
        yield "Every study is post-only, so each effect is a percentage of the control mean after treatment."
    else:
        yield (
            f"{_no_study(model, studies)} measures a time trend, so a post-only effect is a percentage of "
            "the control mean after treatment."
        )


def randomised_sentences(model: Model) -> Iterator[str]:
    """Yield a sentence if any study's baseline imbalance is treated as chance because it was randomised."""
    if any(
        study.randomised and (study.traits.has_all_cells or study.traits.is_post_only)
        for study in model.studies
    ):
        yield "In randomised studies, any difference between groups at baseline is treated as chance."


def correlation_sentences(model: Model) -> Iterator[str]:
    """Yield sentences on how missing pre-post correlations, and the SDs that depend on them, were filled in."""
    settings, studies = model.settings, model.studies
    if count := len(by_study(lacking_rho(studies, settings))):
        learned = "rho_mean" in model.priors
        how = (
            "estimated from the studies that report one"
            if learned
            else f"assumed to be {settings.rho_in_use:g}"
        )
        yield f"The pre-post correlation is missing for {count_of(count)}, and is {how}."
    standardiser = model.standardiser
    for measure, lenders in standardiser.measure_lenders.items():
        borrowers = list(by_study(row for row in standardiser.lacking if row.measure.casefold() == measure))
        yield (
            f"Change scores of {lenders[0].measure} are standardised by its SD in {listed(list(by_study(lenders)))}, "
            f"{standardiser.measure_sds[measure]:.3g}, for: {listed(borrowers)}."
        )
    if bare := list(by_study(standardiser.through_rho)):
        through = (
            f"an assumed correlation of {standardiser.rho:g}"
            if standardiser.assumes_rho
            else f"a correlation of {standardiser.rho:.2f}, estimated from the studies that report one"
        )
        yield f"For {listed(bare)}, the SD of the scores is worked out from the SD of the change and {through}."


def _parallel_trends(model: Model) -> Iterator[str]:
    if any(study.traits.has_control_change for study in model.studies):
        yield (
            "The analysis assumes parallel trends: without treatment, "
            "treated and control groups would have changed by the same amount."
        )


def _trend(model: Model, units: Units) -> Iterator[str]:
    """Yield sentences on what is assumed where the time trend was not measured."""
    borrowing = model.borrowing
    if not (lacking := list(filter(borrowing.lacks_trend, model.studies))):
        return
    if model.settings.time_trend == "fixed_zero":
        yield "Studies that did not measure their time trend are assumed to have none."
        return
    guessing = list(filter(borrowing.guesses_trend, lacking))
    if len(guessing) < len(lacking):
        yield (
            "Studies that did not measure their time trend are assumed to have changed over time roughly as "
            "the control groups did."
        )
    if columns := list(dict.fromkeys(term.column for term in model.trend.slopes.values())):
        yield f"The time trend is assumed to depend on {listed(columns)}."
    if GAP in model.locations:
        yield (
            "The average time trend of uncontrolled studies may be higher or lower than that of the control groups. "
            f"A typical difference is set at {model.settings.pp_trend_discrepancy:g} times the amount (SD) by which "
            "the change in treated groups varies between studies."
        )
    if guessing:
        yield (
            f"{_no_study(model, guessing)} measures the time trend, so its prior decides how much of the change "
            "in an uncontrolled study is credited to treatment."
        )
    if model.trend_shifts.any():
        shift = units.shift(model.settings.pp_trend_shift, model.by_direction, named=True)
        yield f"Without treatment, uncontrolled studies are assumed to end {shift} than that time trend predicts."


def _imbalance(model: Model) -> Iterator[str]:
    """Yield sentences on what is assumed where baseline imbalance was not measured."""
    borrowing = model.borrowing
    if not (lacking := list(filter(borrowing.lacks_imbalance, model.studies))):
        return
    if model.settings.baseline_imbalance == "fixed_zero":
        yield "The groups in post-only studies are assumed not to have differed at baseline."
        return
    which = "post-only studies that are not known to be randomised"
    guessing = list(filter(borrowing.guesses_imbalance, lacking))
    if len(guessing) < len(lacking):
        yield (
            f"In {which}, the groups are assumed to have differed at baseline roughly as in the studies that "
            "measured it."
        )
    if guessing:
        yield f"{_no_study(model, guessing)} measures baseline imbalance, so its prior decides it for {which}."


def _no_study(model: Model, wanting: Sequence[Study]) -> str:
    """Return "No study", adding the direction of benefit if only one direction is affected."""
    directions = {study.direction for study in wanting}
    if len(directions) < len({study.direction for study in model.studies}):
        return f"No study in which {directions.pop()} is better"
    return "No study"
