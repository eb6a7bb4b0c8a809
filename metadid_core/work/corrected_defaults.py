"""Tell the user which corrected defaults affect an analysis that an earlier release saved."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from metadid_core.model.analysis import Analysis
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.grouping import shared_control_groups
from metadid_core.model.normalisation import Standardiser, baseline, baseline_loans, pooled_sd
from metadid_core.model.settings import options
from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.lists import listed
from metadid_core.work.forest import DESIGN
from metadid_core.work.migration import ScaleChoices
from metadid_core.work.work import OutcomeAnalysis


def corrected_defaults(work: OutcomeAnalysis, version: int, first_release_model: bool) -> list[str]:
    """Return a sentence for each corrected default that affects an outcome or one of its scenarios.

    `version` is the saved file's format. `first_release_model` says that it used the first release's model.
    """
    found: list[str] = []
    for settings in (work.settings, *(scenario.settings for scenario in work.scenarios)):
        analysis = Analysis(work.analysis.data, settings)
        if analysis.studies:
            found += _since_version_1(analysis) if version == 1 else ()
            found += _since_first_model(analysis) if first_release_model else ()
            found += _since_version_2(analysis)
    designs, forest = {study.design for study in work.analysis.studies}, work.forest
    if (
        version > 1
        and forest.subtotals
        and forest.group_by
        and (forest.group_by != DESIGN or len(designs) > 1)
    ):
        found.append(
            "In the forest plot, a subtotal is now the mean effect of its own studies, and the rows above it come "
            "from the same model. This does not change the pooled effect."
        )
    return list(dict.fromkeys([*found, *_in_the_table(work.analysis.data)]))


def _in_the_table(data: Dataset) -> Iterator[str]:
    """Yield a sentence for each change in how tables are read that affects this dataset."""
    checked = check(data)
    if checked.cells != tables.by_column(data.table):
        yield (
            "A value that is typed on one row of a study now also fills that study's blank rows. This "
            "can change its subgroup."
        )
    if checked.spellings:
        yield "Names that differ only in capitals or punctuation may be one study, so you are now asked about them."
    if any(
        row.control.n_pre > 0 or row.treatment.n_pre > 0 or not row.same_people for row in checked.studies
    ):
        yield (
            "The sample sizes before and after treatment, and whether the same people were measured "
            "both times, are now used in the analysis."
        )
    personal = [row for row in checked.studies if row.individual]
    if kept := [
        name for name in checked.extra_columns if any(row.extras[name] is not None for row in personal)
    ]:
        yield (
            "A column of a file of participants is now kept only if everyone in each study shares its value. "
            f"Before you share this analysis, check that these hold nothing about one person: {listed(kept)}."
        )


def second_thresholds(others: Sequence[ScaleChoices]) -> list[str]:
    """Version 2 kept a threshold for each scale. Name those that the one in use replaces, so none is lost unseen."""
    return [
        "The smallest effect that matters is now converted when the scale changes. That replaces the value of "
        f"{left.threshold:{'.1%' if left.scale == 'relative' else 'g'}} which you had set on "
        f"“{options('scale')[left.scale]}”."
        for left in others
        if left.threshold
    ]


def _since_version_2(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each change to the model since format 2 that affects this analysis."""
    studies, settings = analysis.studies, analysis.settings
    borrowing, standardiser = Borrowing(studies, settings), Standardiser(studies, settings)
    if borrowing.follow_up_matters and settings.follow_up_slopes and "follow_up" not in settings.covariates:
        yield "Heterogeneity and the prediction for a new study now include the variation with length of follow-up."
    if settings.match_r:
        return
    typed = {row.id: row for row in check(analysis.data).studies}
    if any(row is not typed[row.id] for row in studies):
        yield "A change score now uses the baseline that its study gives for the same measure on another row."
    now_after = standardiser.time == "post" and settings.standardiser == "majority"
    if now_after and standardiser.with_both and any(not study.traits.is_post_only for study in studies):
        yield "Effects are now standardised by the SD after treatment, unless most studies report the SD before."
    elif standardiser.with_both and (
        standardiser.converted or (standardiser.lacking and standardiser.time == "post")
    ):
        yield "When an SD is converted between before and after, small studies now count for less in the conversion."
    if standardiser.must_ask_for_rho:
        yield "Standardised change scores no longer assume a pre-post correlation of 0.5, so you are asked for one."
    elif _standardises_changes_anew(standardiser):
        yield (
            "A change score is now standardised by an SD of the same study or measure if there is one, "
            "and never through a correlation from a few participants."
        )
    earlier = fmean([baseline(s) for s in studies if s.traits.has_all_cells and not s.reported] or [math.nan])
    if any(
        not (loan.lenders and math.isclose(loan.value, earlier)) for loan in baseline_loans(studies, settings)
    ):
        yield "A missing baseline is now borrowed from the controlled studies of the same measure, and only from them."
    if (
        settings.trend_covariates is None
        and settings.effect_columns
        and any(map(borrowing.has_trend, studies))
    ):
        yield "Covariates of the effect are now also allowed to affect the time trend."
    elif settings.trend_covariates and not all(
        map(borrowing.measures_trend, filter(borrowing.has_trend, studies))
    ):
        yield "A subgroup in which no study has a control group now uses the average time trend."
    if settings.covariates and settings.priors.treatment_effect_mean and not settings.priors.beta_cov:
        yield "Your prior on the pooled effect now applies to each subgroup, and not only to their average."


def _standardises_changes_anew(standardiser: Standardiser) -> bool:
    """Return whether any change score is standardised differently than under format 2."""
    any_lender = standardiser.rho_reporters and standardiser.settings.hierarchical_rho
    only_after = any(
        row.traits.has_change_scores and math.isnan(pooled_sd(row, "pre")) for row in standardiser.converted
    )
    return bool(standardiser.measure_lenders or only_after or (standardiser.assumes_rho and any_lender))


def _since_version_1(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each change between formats 1 and 2 that affects this analysis."""
    settings = analysis.settings
    borrowers = Borrowing(analysis.studies, settings).borrowers
    if (
        settings.pp_trend_discrepancy
        and not settings.design_effects
        and any(not s.traits.has_control for s in borrowers)
    ):
        yield "The time trend of uncontrolled studies may now differ a little from that of the control groups."


def _since_first_model(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each difference from the first release's model that affects this analysis."""
    studies, settings = analysis.studies, analysis.settings
    borrowing, standardiser = Borrowing(studies, settings), Standardiser(studies, settings)
    trending = list(filter(borrowing.has_trend, studies))
    if standardiser.rho_lenders:
        yield "Change scores are now standardised through the correlation that other studies report."
    if settings.time_trend == "pooled" and any(map(borrowing.of_control_mean, studies)):
        yield "Where no study measures a time trend, a post-only effect is now a percentage of the control mean."
    elif settings.analysis_scale.divides_by_baseline and not borrowing.informative:
        yield "The default priors on biases that no study measures are now narrower."
    if settings.correlated_effects and {"higher", "lower"} <= {study.direction for study in trending}:
        yield "The correlation of effect and trend now has the same sign whether higher or lower values are better."
    if settings.match_r:
        return
    if shared_control_groups(studies):
        yield "Studies that share a control group are now analysed together, instead of splitting its participants."
    if standardiser.ratio_lenders:
        yield "All designs are now standardised by the SD of the same time, before or after treatment."
    if settings.correlated_effects and trending and not settings.priors.lkj_eta:
        yield "The default prior on the correlation of effect and trend now favours negative values."
