"""What each study showed at face value, and what the model makes of it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from metadid_core.model.arrays import Floats
from metadid_core.model.estimate import Estimate, tails
from metadid_core.model.generative import sampling_covariance
from metadid_core.model.likelihood import correct
from metadid_core.model.readings import EFFECT, TREND
from metadid_core.results.fit import Fit
from metadid_core.results.weights import study_weights
from metadid_core.studies.study import DESIGNS, Study


@dataclass(frozen=True)
class StudyResult:
    study: Study
    face_value: Estimate
    corrected: Estimate
    weight: float


@dataclass(frozen=True)
class ControlChange:
    study: Study
    change: Estimate
    pool: str  # the mean trend that it informs


def face_values(fit: Fit) -> tuple[Floats, Floats]:
    """Each study's own effect estimate, turned as the pooled one is, and its standard error."""
    values, errors = _reading(fit, EFFECT)
    return fit.model.signs * values, errors


def face_values_less_bias(fit: Fit) -> Floats:
    """The same estimates with the population's trend and imbalance taken out, but not shrunk to the mean."""
    return fit.model.signs * correct(fit.model, fit.medians).estimate[:, 0]


def normal_interval(value: float, error: float, level: float) -> Estimate:
    return Estimate(*(value + error * ndtri(tails(level))).tolist())


def study_results(fit: Fit) -> list[StudyResult]:
    """The rows of a forest plot: by design, and in the table's order within each."""
    level = fit.settings.interval
    corrected = np.quantile(fit.study_draws(), tails(level), axis=1).T.tolist()
    columns = zip(fit.model.studies, *face_values(fit), corrected, study_weights(fit).tolist(), strict=True)
    rows = [
        StudyResult(study, normal_interval(value, error, level), Estimate(*own), weight)
        for study, value, error, own, weight in columns
    ]
    return sorted(rows, key=lambda row: DESIGNS.index(row.study.design))


def control_changes(fit: Fit) -> list[ControlChange]:
    """What happened without treatment, in the studies that measured it, from the lowest change up."""
    model, (values, errors) = fit.model, _reading(fit, TREND)
    pools = list(model.population.pools)
    changes = [
        ControlChange(
            model.studies[i],
            normal_interval(values[i], errors[i], fit.settings.interval),
            pools[model.population.trend_pool[i]],
        )
        for i in np.flatnonzero(model.readings.seen[:, TREND])
    ]
    return sorted(changes, key=lambda row: row.change.value)


def _reading(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    variances = sampling_covariance(fit.model, fit.posterior.draws)[:, reading, reading]
    return fit.model.readings.values[:, reading], np.sqrt(variances)
