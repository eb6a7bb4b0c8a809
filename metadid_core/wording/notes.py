"""What was assumed, converted or left out on the way to a fit, each in a sentence."""

import math
from collections.abc import Iterable, Iterator

from metadid_core.model.analysis import Analysis
from metadid_core.model.correlations import arm_rho, paired_arms
from metadid_core.model.divisors import baseline_loans
from metadid_core.model.model import Model
from metadid_core.model.shared_controls import sharing
from metadid_core.studies.checks import check
from metadid_core.studies.study import Study, by_study
from metadid_core.wording.assumptions import (
    control_mean_sentences,
    correlation_sentences,
    randomised_sentences,
)
from metadid_core.wording.departures import departures
from metadid_core.wording.joining import structure_sentences
from metadid_core.wording.units import Units

UNRELIABLE = "No reliable result could be computed."
NO_NOTES = "Nothing was converted or left out, and the priors and assumptions are the defaults."


def notes(analysis: Analysis, model: Model, units: Units) -> Iterator[str]:
    """Yield a sentence for each thing that was changed, assumed, converted or left out to make the fit."""
    settings, left_out = model.settings, set(model.settings.exclude)
    if changed := departures(model, units, analysis.left_out, most_names=len(left_out)):
        yield changed
    yield from (note.text for note in check(analysis.data).notes if note.study not in left_out)
    if model.by_direction:
        yield (
            "Higher scores are better in some studies and lower scores in others. Effects are stated so that "
            "higher is better, and each kind of study has its own average time trend and baseline imbalance."
        )
    yield from control_mean_sentences(model)
    yield from randomised_sentences(model)
    if not settings.match_r and (derived := list(filter(_derives_rho, model.studies))):
        yield f"The pre-post correlation is derived from the SDs before, after and of the change: {_names(derived)}."
    yield from correlation_sentences(model)
    yield from structure_sentences(model)
    yield from _shared_controls(analysis)
    for loan in baseline_loans(model.studies, settings):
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


def _derives_rho(study: Study) -> bool:
    """Return whether a group's pre-post correlation is computed from its three SDs."""
    return any(
        math.isnan(arm.rho) and not math.isnan(arm_rho(arm, derive=True)) for arm in paired_arms(study)
    )


def _shared_controls(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each set of rows that share a control group."""
    for group in sharing(analysis.studies):
        n = group[0].control.n
        action = (
            "As in R metadid, each row counts them in full"
            if analysis.settings.match_r
            else "They count once, as the arms of one study"
        )
        yield f"These share one control group of {n:g}: {_names(group)}. {action}."


def _names(studies: Iterable[Study]) -> str:
    return "; ".join(by_study(studies))  # names often hold commas
