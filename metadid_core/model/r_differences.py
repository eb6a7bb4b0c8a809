"""Where the model of these studies differs from that of R metadid 0.1.0, each in a clause."""

import math
from collections.abc import Iterator, Sequence

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import arm_rho, paired_arms
from metadid_core.model.grouping import rows_by_block
from metadid_core.model.normalisation import Standardiser
from metadid_core.model.settings import Settings
from metadid_core.studies import Comparison


def differences_from_r(studies: Sequence[Comparison], settings: Settings) -> list[str]:
    """List, as clauses, the ways in which the model of these studies differs from R metadid's."""
    undone = [] if settings.match_r else undone_by_match_r(studies, settings)
    return [*undone, *_lasting(studies, settings)]


def undone_by_match_r(studies: Sequence[Comparison], settings: Settings) -> Iterator[str]:
    """Yield the differences from R metadid that `match_r` would remove for these studies."""
    settings = settings.replace(match_r=False)
    borrowing, priors = Borrowing(studies, settings), settings.priors
    with_cells = [study for study in studies if not study.reported]
    if settings.analysis_scale.divides_by_baseline and any(
        not study.traits.has_change_scores for study in with_cells
    ):
        yield "the mean that a percentage is taken of counts as an estimate, not as exact"
    default_spread = not priors.treatment_effect_sd or (
        not priors.time_trend_sd and any(map(borrowing.has_trend, studies))
    )
    if default_spread and not settings.analysis_scale.display.log_axis:
        yield "the default priors on the spread between studies are narrower"
    if any(study.traits.has_change_scores for study in with_cells):
        own = (
            " and use their own baseline if they give one"
            if settings.analysis_scale.divides_by_baseline
            else ""
        )
        yield f"change-score studies also inform the time trend{own}"
    if len(rows_by_block(studies, settings)) < len(studies):
        yield "rows of one study, or with one control group, are not taken as independent"
    if any(
        study.crossover or study.treatment.clusters > 0 or study.control.clusters > 0 for study in studies
    ):
        yield "clusters and crossovers are allowed for"
    if settings.correlated_effects and any(map(borrowing.has_trend, studies)):
        yield "effect and trend are correlated by default, under a prior that leans to the negative"
    if settings.pp_trend_discrepancy and any(not study.traits.has_control for study in borrowing.borrowers):
        yield "the trend of uncontrolled studies may differ from the one that they borrow"
    if settings.follow_up_slopes and borrowing.follow_up_matters:
        yield "effect and trend depend on the length of follow-up"
    arms = (arm for study in studies for arm in paired_arms(study) if math.isnan(arm.rho))
    if any(not math.isnan(arm_rho(arm, derive=True)) for arm in arms):
        yield "a correlation that three SDs imply is used"
    standardiser = Standardiser(studies, settings)
    if standardiser.rho_lenders or standardiser.measure_lenders:
        yield "change scores are standardised with what other studies report"
    if standardiser.with_both and (standardiser.ratio_lenders or standardiser.time == "post"):
        yield "all designs are standardised by the SD of one time"
    trending = list(filter(borrowing.has_trend, studies))
    varies = (len({row.extras.get(column) for row in trending}) > 1 for column in settings.trend_columns)
    if settings.effect_columns and any(varies):
        yield "covariates also act on the time trend"


def _lasting(studies: Sequence[Comparison], settings: Settings) -> Iterator[str]:
    """Yield the differences from R metadid that remain under `match_r`."""
    borrowing = Borrowing(studies, settings)
    if settings.analysis_scale.display.log_axis:
        yield "effects are ratios, which R metadid does not pool"
        return
    if not settings.analysis_scale.divides_by_baseline:
        yield "default prior widths follow the outcome's SD"
        yield "each study's level is differenced out, not pooled"
        return
    if any(map(borrowing.of_control_mean, studies)):
        yield "post-only effects stay percentages of the control mean where no study measures a trend"
    if not borrowing.informative:
        yield "the default priors on biases that no study measures are narrower"
