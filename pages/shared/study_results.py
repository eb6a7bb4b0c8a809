"""Each study's effect at face value and as corrected by the model, with its weight."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from metadid_core.model.arrays import Floats
from metadid_core.model.estimate import Estimate, tails
from metadid_core.model.generative import effect_evidence
from metadid_core.results.face_values import own_estimates
from metadid_core.results.fit import Fit
from metadid_core.results.weights import study_weights
from metadid_core.studies.study import DESIGNS, Design, Study


@dataclass(frozen=True)
class StudyResult:
    """One row's face-value estimate, corrected estimate and weight in the pooled effect."""

    study: Study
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
        *own_estimates(fit),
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
