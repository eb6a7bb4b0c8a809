"""What was assumed, converted or left out on the way to a fit, each in a sentence."""

import math
from collections.abc import Iterable, Iterator

from metadid_core.model.analysis import Analysis
from metadid_core.model.correlations import arm_rho, implied_rho, lacks_rho, paired_arms
from metadid_core.model.divisors import borrows_baseline, did_baselines
from metadid_core.model.model import Model
from metadid_core.model.settings import needs_rho_for_sd
from metadid_core.model.shared_controls import sharing
from metadid_core.model.validation import unidentified
from metadid_core.studies.checks import check
from metadid_core.studies.hints import hints
from metadid_core.studies.study import Study

FEW_STUDIES = 5


def caveats(analysis: Analysis, model: Model) -> list[str]:
    """The notes that change how far the result can be trusted, and so belong beside it."""
    found = []
    if unidentified(model.studies, model.settings, check(analysis.data).mixed_directions):
        found.append(
            "No controlled before-after study separates the effect from trend and imbalance, "
            "so the priors drive the answer."
        )
    population = model.population
    for stem, what, pool_of in (
        ("time_trend_mean", "time trend", population.trend_pool),
        ("baseline_difference_mean", "baseline imbalance", population.start_pool),
    ):
        for index, (name, pool) in enumerate(population.pools.items()):
            if name.startswith(stem) and not len(pool.values):
                blind = _names(s for s, own in zip(model.studies, pool_of, strict=True) if own == index)
                found.append(
                    f"No study measures the {what}, so these tell us nothing about the effect beyond what "
                    f"the prior on the {what} allows: {blind}."
                )
    if len(model.studies) < FEW_STUDIES:
        found.append("With fewer than five studies, the prior on the spread of effects shapes the interval.")
    return found


def all_notes(analysis: Analysis, model: Model) -> list[str]:
    checked, excluded = check(analysis.data), analysis.settings.exclude
    notes = caveats(analysis, model)
    if excluded:
        notes.append(
            f"{len(model.studies)} of {len(checked.ids)} studies are used. Left out: {'; '.join(excluded)}."
        )
    left_out = set(excluded)
    notes += [note.text for note in checked.notes if note.study not in left_out]
    if checked.mixed_directions:
        notes.append(
            "Outcomes run in both directions. Effects are stated with higher as better, and each direction "
            "has its own mean trend and imbalance."
        )
    notes += [*_correlation_notes(model), *_study_notes(analysis, model), *_setting_notes(model)]
    return notes + [f"Worth a second look. {hint}" for hint in hints(analysis.studies, model.settings.scale)]


def _correlation_notes(model: Model) -> Iterator[str]:
    settings, derived = model.settings, []
    for study in () if settings.match_r else model.studies:
        unreported = [arm for arm in paired_arms(study) if math.isnan(arm.rho)]
        if any(not math.isnan(arm_rho(arm, derive=True)) for arm in unreported):
            derived.append(study)
        for arm in unreported:
            if math.isnan(arm_rho(arm, derive=True)) and not math.isnan(rho := implied_rho(arm)):
                yield (
                    f"{study.id}: the SDs before, after and of the change cannot all hold, since they imply "
                    f"a correlation of {rho:.2f}. No correlation is derived from them."
                )
    if derived:
        yield f"The pre-post correlation is derived from the SDs before, after and of the change: {_names(derived)}."
    if count := sum(lacks_rho(study, derive=not settings.match_r) for study in model.studies):
        lacking = "1 study gives" if count == 1 else f"{count} studies give"
        if "rho_mean" in model.population.pools:
            yield f"{lacking} no pre-post correlation; it is learned from the studies that do."
        else:
            yield f"{lacking} no pre-post correlation; {settings.assumed_rho:g} is assumed."


def _study_notes(analysis: Analysis, model: Model) -> Iterator[str]:
    settings = model.settings
    for group in sharing(analysis.studies):
        n = group[0].control.n
        action = (
            "As in R metadid, each row counts them in full"
            if settings.match_r
            else f"Each row counts {max(n / len(group), 2):.4g} of them"
        )
        yield f"These share one control group of {n:g}: {_names(group)}. {action}."
    if borrowers := [study for study in model.studies if borrows_baseline(study, settings)]:
        lent = did_baselines(model.studies)
        yield (
            "Changes are divided by the mean control baseline of the controlled before-after studies, "
            f"{sum(lent) / len(lent):.4g}, for: {_names(borrowers)}."
        )
    if bare := [study for study in model.studies if needs_rho_for_sd(study, settings)]:
        yield (
            "The baseline SD is worked out from the SD of the change and an assumed correlation of "
            f"{settings.assumed_rho:g} for: {_names(bare)}."
        )


def _setting_notes(model: Model) -> Iterator[str]:
    settings = model.settings
    if settings.match_r:
        yield "The likelihood and default priors are those of R metadid 0.1.0, which takes baselines as exact."
    if settings.time_trend == "fixed_zero" and (model.of_design("pp") | model.of_design("rct")).any():
        yield "Uncontrolled and post-only studies are assumed to have no time trend."
    if settings.baseline_imbalance == "fixed_zero" and model.of_design("rct").any():
        yield "The arms of post-only studies are assumed to have started level."
    if count := sum(study.design in ("did", "rct") for study in model.studies if study.randomised):
        yield f"Studies marked as randomised ({count}) are assumed to have no true baseline imbalance."
    if model.trend_shifts.any():
        yield f"Uncontrolled studies are assumed to have an extra time trend of {settings.pp_trend_shift:g}."
    elif settings.pp_trend_shift:
        yield "The extra trend (pp_trend_shift) has no effect, since no uncontrolled study borrows a trend."
    if settings.covariates and settings.center_covariates:
        centers = "; ".join(f"{term} at {term.center:.4g}" for term in model.regression.slopes.values())
        yield f"The pooled effect is that of a study with average covariates: {centers}."


def _names(studies: Iterable[Study]) -> str:
    return "; ".join(study.id for study in studies)  # names often hold commas
