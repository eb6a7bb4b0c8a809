"""Each study's effect and weight, the number of participants, and the heterogeneity between studies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import ndtri

from metadid_core.model.arrays import Floats
from metadid_core.model.contrasts import EFFECT
from metadid_core.model.estimates import Estimate, tails
from metadid_core.model.grouping import group_rows
from metadid_core.model.model import Model
from metadid_core.model.posterior_predictive import effect_evidence
from metadid_core.model.settings import Settings
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit
from metadid_core.results.study_estimates import independent_estimates, study_weights
from metadid_core.studies.study import DESIGNS, Comparison, Design

I_SQUARED = (
    "I² is the percentage of the variation between the studies' results that is due to real differences "
    "(heterogeneity) rather than to sampling error."
)


@dataclass(frozen=True)
class StudyResult:
    """One row's face-value estimate, corrected estimate and weight in the pooled effect."""

    study: Comparison
    face_value: Estimate
    corrected: Estimate
    weight: float


def face_values_less_bias(fit: Fit) -> Floats:
    """Return each row's effect less the mean time trend and imbalance, without shrinkage. Shape (rows,)."""
    model, medians = fit.model, fit.medians
    (distance,), _ = effect_evidence(model, medians)
    return model.regression.mean(medians)[:, 0] + model.signs * distance


def normal_interval(value: float, error: float, level: float) -> Estimate:
    """Return an estimate with the normal interval for this standard error and level."""
    return Estimate(*(value + error * ndtri(tails(level))).tolist())


def corrected_effects(fit: Fit) -> list[Estimate]:
    """Return each row's posterior effect, corrected for time trend and imbalance and shrunk towards the mean."""
    return [
        Estimate(*row)
        for row in np.quantile(fit.study_draws(), tails(fit.settings.interval), axis=1).T.tolist()
    ]


def study_results(fit: Fit) -> list[StudyResult]:
    """Return the result of each included row, in the table's order."""
    level = fit.settings.interval
    columns = zip(
        fit.analysis.studies,
        *independent_estimates(fit),
        corrected_effects(fit),
        study_weights(fit).tolist(),
        strict=True,
    )
    return [
        StudyResult(study, normal_interval(value, error, level), own, weight)
        for study, value, error, own, weight in columns
    ]


def design_totals(fit: Fit, weights: Floats) -> dict[Design, float]:
    """Return the total weight of each design that is present, given the rows' weights."""
    return {d: float(weights[fit.model.of_design(d)].sum()) for d in DESIGNS if fit.design_counts[d]}


@dataclass(frozen=True)
class Participants:
    """The numbers of participants in a set of rows."""

    count: int
    complete: bool  # a published estimate may come without its numbers of people
    treated: int
    controls: int  # those of a crossover trial are among the treated too

    def __str__(self) -> str:
        if not self.count:
            return "–"
        return f"{self.count:,}" if self.complete else f"at least {self.count:,}"


def count_participants(rows: Sequence[Comparison]) -> Participants:
    """Count the participants in these rows. A group that was measured several times counts once, at its largest."""
    treated, controls = defaultdict[int, float](float), defaultdict[int, float](float)
    crossing = set[int]()
    for row, (control, own) in zip(rows, group_rows(rows, Settings()).people.tolist(), strict=True):
        treated[own] = max(treated[own], row.treatment.n)  # NaN is never the larger
        if row.traits.has_control:
            controls[control] = max(controls[control], row.control.n)
        if row.crossover:  # the treated are their own controls
            crossing.add(own)
    sizes = [*(n for group, n in treated.items() if group not in crossing), *controls.values()]
    return Participants(
        round(sum(sizes)), all(sizes), round(sum(treated.values())), round(sum(controls.values()))
    )


def i_squared(model: Model, tau: float) -> float | None:
    """Return Higgins and Thompson's I² = τ² / (τ² + v), or None for a single study.

    Here v is the typical sampling variance of a study, with its rows averaged.
    """
    variances = model.contrasts.covariance(model.settings.rho_in_use)[:, EFFECT, EFFECT]
    weights = StudyMeans(model.studies).error(np.sqrt(variances)) ** -2
    if len(weights) < 2:
        return None
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))


def model_i_squared(fit: Fit) -> Estimate | None:
    """Return the fit's I² with its interval. I² rises with τ, so τ's quantiles give those of I²."""
    shares = [i_squared(fit.model, tau) for tau in astuple(fit.heterogeneity)]
    return None if None in shares else Estimate(*(share or 0.0 for share in shares))


def percent(share: float) -> str:
    """Format a proportion as a whole percentage that never rounds up to 100%."""
    return f"{share:.0%}" if share < 0.995 else "over 99%"


def heterogeneity_text(fit: Fit) -> str:
    """Return τ and I² with their intervals, as text. With covariates, both are the residual values."""
    text = f"SD between studies (tau) = {fit.units.for_spread().brief(fit.heterogeneity)}"
    if share := model_i_squared(fit):
        text += f"; I² = {percent(share.value)} ({percent(share.lower)} to {percent(share.upper)})"
    return text
