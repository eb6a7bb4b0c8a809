"""What each study showed at face value, and what the model makes of it."""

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
    study: Study
    face_value: Estimate
    corrected: Estimate
    weight: float


def face_values_less_bias(fit: Fit) -> Floats:
    """The same estimates with the population's trend and imbalance taken out, but not shrunk to the mean."""
    model, medians = fit.model, fit.medians
    (distance,), _ = effect_evidence(model, medians)
    return model.regression.mean(medians)[:, 0] + model.signs * distance


def normal_interval(value: float, error: float, level: float) -> Estimate:
    return Estimate(*(value + error * ndtri(tails(level))).tolist())


def corrected_effects(fit: Fit) -> list[Estimate]:
    """Each row's own effect, free of trend and imbalance, and shrunk towards the studies like it."""
    return [
        Estimate(*row)
        for row in np.quantile(fit.study_draws(), tails(fit.settings.interval), axis=1).T.tolist()
    ]


def study_results(fit: Fit) -> list[StudyResult]:
    """One for each row, in the table's order."""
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
    return {d: float(weights[fit.model.of_design(d)].sum()) for d in DESIGNS if fit.design_counts[d]}
