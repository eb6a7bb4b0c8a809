"""Sentences that state what was assumed, converted or left out, for screens, notes and reports."""

import math
from collections.abc import Iterable, Iterator, Sequence

from metadid_core.model import (
    FOLLOW_UP_SLOPES,
    GAP,
    Analysis,
    Model,
    correlations,
    disabled_reason,
    grouping,
    lacks_icc,
    normalisation,
    typical_follow_up,
)
from metadid_core.studies import Comparison, by_study, check, count_of, listed
from metadid_core.wording.departures import closing, departures_of, predicted_by
from metadid_core.wording.units import Units

UNRELIABLE = "No reliable result could be computed."
PARALLEL_TRENDS = (
    "analysis assumes parallel trends: without treatment, "
    "treated and control groups would have changed by the same {}."
)


def bias_sentences(model: Model, units: Units) -> list[str]:
    """Return the sentences that state what is assumed about time trends and baseline imbalance."""
    parallel = list(_not_parallel(model, units))
    if any(study.traits.has_control_change for study in model.studies):
        halving = (
            f"ratio. If the control group's {units.display.frequency or 'mean'} halved, so would the other's"
        )
        assumed = PARALLEL_TRENDS.format(halving if units.display.log_axis else "amount")
        parallel.append(f"{'Apart from that, the' if parallel else 'The'} {assumed}")
    trend = [*parallel, *control_mean_sentences(model), *_trend(model, units)]
    return [*trend, *_imbalance(model), *randomised_sentences(model)]


def _not_parallel(model: Model, units: Units) -> Iterator[str]:
    """Yield sentences on how treated groups are assumed to depart from parallel trends."""
    settings, borrowing = model.settings, model.borrowing
    which = "In studies that are uncontrolled or not marked as randomised"
    if regressing := list(filter(borrowing.regresses, model.studies)):
        yield f"{which}, it is assumed that {closing(settings.regression_to_mean)} (regression to the mean)."
    if lacking := [row for row in regressing if borrowing.lacks_imbalance(row)]:
        how = "one like that of the studies which do" if borrowing.borrows_imbalance(lacking[0]) else "none"
        yield f"Studies that do not report the difference at baseline are assumed to have {how}."
    if model.blocks.offsets.any():
        shift = units.shift(settings.treated_trend_shift, model.by_direction, named=True)
        yield f"{which}, treated groups are assumed to end {shift} without treatment than {predicted_by(model)}."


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
    if any(row.randomised and (row.traits.has_all_cells or row.traits.is_post_only) for row in model.studies):
        yield "In randomised studies, any difference between groups at baseline is treated as chance."


def unstated_allocation_sentences(model: Model) -> Iterator[str]:
    """Yield a sentence that names the studies which count as not randomised only because nobody has said."""
    unstated = (row for row in model.studies if row.randomised is None and row.traits.has_control)
    if rows := [s for s in unstated if not s.traits.is_post_only or model.borrowing.borrows_imbalance(s)]:
        yield (
            f"Taken as not randomised, because the table does not say: {_listed(rows)}. This can change the result. "
            "To answer, type yes or no in a column called randomised. A design such as RCT is not an answer."
        )


def correlation_sentences(model: Model) -> Iterator[str]:
    """Yield sentences on how missing pre-post correlations, and the SDs that depend on them, were filled in."""
    settings, studies = model.settings, model.studies
    if count := len(by_study(correlations.lacking_rho(studies, settings))):
        learned = "estimated from the studies that report one"
        how = learned if "rho_mean" in model.priors else f"assumed to be {settings.rho_in_use:g}"
        yield f"The pre-post correlation is missing for {count_of(count)}, and is {how}."
    standardiser = model.standardiser
    for measure, lenders in standardiser.measure_lenders.items():
        borrowers = list(by_study(row for row in standardiser.lacking if row.measure.casefold() == measure))
        yield (
            f"Change scores of {lenders[0].measure} are standardised by its SD in {_listed(lenders)}, "
            f"{standardiser.measure_sds[measure]:.3g}, for: {listed(borrowers)}."
        )
    if bare := list(by_study(standardiser.through_rho)):
        through = f"a correlation of {standardiser.rho:.2f}, estimated from the studies that report one"
        if standardiser.assumes_rho:
            through = f"an assumed correlation of {standardiser.rho:g}"
        yield f"For {listed(bare)}, the SD of the scores is worked out from the SD of the change and {through}."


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
            "Studies that did not measure their time trend are assumed to have one like that of the control groups: "
            "without treatment, they would have changed by about "
            f"{'the same ratio' if units.display.log_axis else 'as much'}."
        )
    if columns := list(dict.fromkeys(term.column for term in model.trend.slopes.values())):
        yield f"The time trend is assumed to depend on {listed(columns)}."
    if GAP in model.coefficients:
        yield (
            "The average time trend of uncontrolled studies may be higher or lower than that of the control groups. "
            f"The uncertainty is set to {model.settings.pp_trend_discrepancy:g} (0 is none; 1 or more is large)."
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
    if not (lacking := [s for s in model.studies if s.traits.is_post_only and borrowing.lacks_imbalance(s)]):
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


def _no_study(model: Model, wanting: Sequence[Comparison]) -> str:
    """Return "No study", adding the direction of benefit if only one direction is affected."""
    directions = {study.direction for study in wanting}
    if len(directions) < len({study.direction for study in model.studies}):
        return f"No study in which {directions.pop()} is better"
    return "No study"


def structure_sentences(model: Model) -> Iterator[str]:
    """Yield sentences on how the model handles several rows, clusters, crossovers, follow-up and standardising."""
    for part in (_several_rows, _sizes, _events, _clusters, _crossovers, _follow_up, _standardiser):
        yield from part(model)


def _several_rows(model: Model) -> Iterator[str]:
    """Yield notes on how the model treats studies that have several rows."""
    settings = model.settings
    if not (count := sum(len(rows) > 1 for rows in by_study(model.studies).values())):
        return
    if settings.match_r:
        yield "As in R metadid, each row counts as a study of its own, although some are the same people."
        return
    yield (
        f"In the {count_of(count)} with several rows, a shared control group or baseline counts once, "
        "and the rows' effects and time trends are treated as related."
    )
    first: dict[int, Comparison] = {}
    treated = zip(model.studies, model.grouping.people[:, 1].tolist(), strict=True)
    if repeats := [row for row, group in treated if first.setdefault(group, row).arm != row.arm]:
        yield (
            f"Arms with the same results but different controls count as one treated group in: {_names(repeats)}. "
            "If they are different people, give them different study names."
        )
    if not disabled_reason("measure_correlation", model.studies, settings):
        rho = settings.measure_correlation
        yield f"A person's scores on two measures are assumed to have a correlation of {rho:g}."


def _sizes(model: Model) -> Iterator[str]:
    """Yield notes on studies whose sample sizes or participants differ before and after treatment."""
    paired = [study for study in model.studies if study.traits.has_baseline and study.has_means]
    if uneven := [study for study in paired if study.control.n_pre > 0 or study.treatment.n_pre > 0]:
        yield f"The means before and after each have their own sample size in: {_listed(uneven)}."
    if fresh := by_study(study for study in paired if not study.same_people):
        yield f"Different people were measured before and after in: {listed(list(fresh))}. Their correlation is 0."


def _events(model: Model) -> Iterator[str]:
    """Yield notes on event counts that are treated as unpaired or that have no exposure."""
    counted = [study for study in model.studies if study.has_events]
    if unpaired := [study for study in counted if study.traits.has_baseline and not study.same_people]:
        yield f"The counts before and after are treated as if they came from different people in: {_listed(unpaired)}."
    # Risks and odds always have their numbers of people, and need no exposure.
    if model.settings.analysis_scale.uses_exposure:
        unexposed = [study for study in counted if not study.treatment.post.exposure > 0]
        if people := [study for study in unexposed if study.treatment.n > 0]:
            yield f"No exposure is given, so rates are events for each person in: {_listed(people)}."
        if equal := [study for study in unexposed if not study.treatment.n > 0]:
            yield f"No exposure is given, so it is taken to be equal in every group and period in: {_listed(equal)}."


def uninformative_sentences(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for the rows that are left out because nobody, or everybody, had the event."""
    rows = analysis.uninformative
    for who, had_it in (("nobody", False), ("everybody", True)):
        if ids := [row.id for row in rows if bool(row.treatment.post.events) == had_it]:
            yield f"Left out because {who} had the event, which says nothing about a ratio: {'; '.join(ids)}."


def _clusters(model: Model) -> Iterator[str]:
    """Yield notes on the design effects and assumed intracluster correlations of clustered studies."""
    settings = model.settings
    clustered = [s for s in model.studies if s.control.clusters > 0 or s.treatment.clusters > 0]
    if not clustered or settings.match_r:
        return
    yield f"To allow for clustering, group sizes are divided by the design effect for: {_listed(clustered)}."
    if lacking := by_study(study for study in clustered if lacks_icc(study, settings)):
        yield f"The intracluster correlation is assumed to be {settings.assumed_icc:g} for: {listed(list(lacking))}."


def _crossovers(model: Model) -> Iterator[str]:
    """Yield a note on the correlation that is assumed in crossover trials."""
    crossed = by_study(study for study in model.studies if study.crosses_arms)
    if crossed and not model.settings.match_r:
        yield (
            "In these crossover trials both groups are the same people, so their scores are assumed to be as "
            f"closely correlated as scores before and after treatment: {listed(list(crossed))}."
        )


def _follow_up(model: Model) -> Iterator[str]:
    """Yield notes on how the effect and the time trend may depend on the length of follow-up."""
    effect, trend = (name in model.coefficients for name in FOLLOW_UP_SLOPES.values())
    if not (effect or trend):
        return
    weeks = f"{typical_follow_up(model.studies, model.grouping):.3g} weeks"
    if effect:
        subject = "The effect and the time trend" if trend else "The effect"
        yield f"{subject} may change with each doubling of follow-up. The pooled effect is that at {weeks}."
        yield "Heterogeneity and the prediction for a new study include that variation with follow-up."
    else:
        yield "The time trend may change with each doubling of follow-up."
    if unknown := by_study(study for study in model.studies if study.follow_up is None):
        yield f"A follow-up that is not given is taken as the typical one, {weeks}: {listed(list(unknown))}."


def _standardiser(model: Model) -> Iterator[str]:
    """Yield notes on which SD standardises the effects, and on how a missing SD is replaced."""
    standardiser = model.standardiser
    wanted, own = ("after", "before") if standardiser.time == "post" else ("before", "after")
    if standardiser.with_both and standardiser.time == "post" and model.settings.standardiser == "majority":
        yield "Effects are standardised by the SD after, since at most half of the studies give one before."
    if not (lacking := by_study(standardiser.converted)):
        return
    if standardiser.ratio_lenders:
        how = f"is converted: in the studies with both, the SD after is {standardiser.ratio:.2f} times that before"
    else:
        how = "is taken to be the same, since too few participants are in studies that report both"
    yield f"For {count_of(len(lacking))} without an SD {wanted}, the SD {own} {how}."


def notes_of(analysis: Analysis, model: Model, units: Units) -> Iterator[str]:
    """Yield a sentence for each thing that was changed, assumed, converted or left out to make the fit."""
    settings, left_out = model.settings, set(model.settings.exclude)
    if changed := departures_of(model, units, analysis.left_out, most_names=len(left_out)):
        yield changed
    yield from (note.text for note in check(analysis.data).notes if note.study not in left_out)
    yield from uninformative_sentences(analysis)
    if model.by_direction and units.display.log_axis:
        yield "Where lower is better, a study's ratio is turned upside down, so that above 1 is always better."
    if model.by_direction:
        yield (
            "Higher values are better in some studies and lower values in others. Effects are stated so that "
            "higher is better, and each kind of study has its own average time trend and baseline imbalance."
        )
    yield from control_mean_sentences(model)
    yield from randomised_sentences(model)
    if not settings.match_r and (derived := list(filter(_derives_rho, model.studies))):
        yield f"The pre-post correlation is derived from the SDs before, after and of the change: {_names(derived)}."
    yield from correlation_sentences(model)
    yield from structure_sentences(model)
    yield from _shared_controls(analysis)
    for loan in normalisation.baseline_loans(model.studies, settings):
        measure = loan.borrowers[0].measure
        which = f" of {measure}" if measure and not settings.match_r else ""
        yield (
            f"Changes are divided by the mean baseline of the other controlled studies{which}, "
            f"{loan.value:.4g}, for: {_names(loan.borrowers)}."
        )
    if settings.covariates and settings.center_covariates:
        centers = "; ".join(
            f"{term.column} at {term.center:.4g}"
            if term.level is None
            else f"{term.column} {term.center:.0%} “{term.level}”"
            for term in model.regression.slopes.values()
        )
        yield f"The pooled effect is that of a study with average covariates: {centers}."


def _derives_rho(study: Comparison) -> bool:
    """Return whether a group's pre-post correlation is computed from its three SDs."""
    return any(
        math.isnan(a.rho) and not math.isnan(correlations.arm_rho(a, derive=True))
        for a in correlations.paired_arms(study)
    )


def _shared_controls(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each set of rows that share a control group."""
    as_in_r = "As in R metadid, each row counts them in full"
    action = as_in_r if analysis.settings.match_r else "They count once, as the arms of one study"
    for group in grouping.shared_control_groups(analysis.studies):
        yield f"These share one control group of {group[0].control.n:g}: {_names(group)}. {action}."


def _listed(studies: Iterable[Comparison]) -> str:
    """Name the first few studies to which these rows belong."""
    return listed(list(by_study(studies)))


def _names(studies: Iterable[Comparison]) -> str:
    """Return the distinct study names, joined by semicolons."""
    return "; ".join(by_study(studies))  # names often hold commas
