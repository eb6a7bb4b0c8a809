"""Ordinary meta-analysis and Egger's test on uncorrected estimates, with each study's rows averaged."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import ndtr

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.estimate import Estimate
from metadid_core.model.model import Model
from metadid_core.model.readings import EFFECT, START, Readings, take_readings
from metadid_core.results.classical import RandomEffects, StudyMeans, meta_regression, reml
from metadid_core.results.fit import Fit
from metadid_core.results.study_results import i_squared, normal_interval


@dataclass(frozen=True)
class ClassicalResult:
    """The pooled effect, between-study SD and I² of an ordinary random-effects meta-analysis."""

    effect: Estimate
    tau: float
    i_squared: float | None


@dataclass(frozen=True, eq=False)
class ChangeAndFinal:
    """REML results for the `count` studies that have both groups' means before and after.

    They are pooled by change scores, by final values, and by the baseline difference (`start`) between the
    two.
    """

    count: int
    changes: RandomEffects
    final_values: RandomEffects
    start: RandomEffects


@dataclass(frozen=True)
class EggerTest:
    """The result of Egger's test. `limit` is the effect extrapolated to a standard error of zero."""

    z: float
    limit: Estimate

    @property
    def p(self) -> float:
        """The two-sided p value."""
        return float(2 * ndtr(-abs(self.z)))


def classical_meta_analysis(fit: Fit) -> ClassicalResult:
    """Pool the studies' uncorrected estimates by ordinary random-effects meta-analysis (REML).

    Parameters
    ----------
    fit : Fit
        Supplies the studies, the scale and the interval level. Its priors and covariates are not used.

    Returns
    -------
    ClassicalResult
        `effect`, with a confidence interval, and `tau` are on the scale of `Fit.estimate`. `i_squared` is a
        fraction, or None for one study. A study with several rows counts once, by their mean.
    """
    found = ordinary_analysis(fit.model)
    effect = normal_interval(found.value, found.error, fit.settings.interval)
    return ClassicalResult(effect, found.tau, i_squared(fit.model, found.tau))


def ordinary_analysis(model: Model) -> RandomEffects:
    """Pool every study's uncorrected effect by REML. The result has one weight for each row."""
    return _pooled(model, [EFFECT], np.ones(len(model.studies), bool))


def pool_change_and_final(model: Model) -> ChangeAndFinal | None:
    """Pool change scores and final values separately, or return None if no study has both."""
    complete = model.readings.seen[:, START] & [study.traits.has_control for study in model.studies]
    if not complete.any():
        return None
    ways = (_pooled(model, readings, complete) for readings in ([EFFECT], [EFFECT, START], [START]))
    return ChangeAndFinal(len({study.name for study in compress(model.studies, complete)}), *ways)


def egger_test(fit: Fit) -> EggerTest | None:
    """Run the mixed-effects version of Egger's test on the studies' uncorrected estimates.

    Parameters
    ----------
    fit : Fit
        Supplies the studies, the scale and the interval level.

    Returns
    -------
    EggerTest or None
        `z`, `p`, and `limit`, the effect extrapolated to a standard error of zero. None if there are fewer
        than three studies, or if their standard errors are all equal.
    """
    model = fit.model
    _, values, errors = _by_study(model, model.readings, [EFFECT], np.ones(len(model.studies), bool))
    if len(values) < 3 or np.ptp(errors) < 1e-3 * errors.mean():
        return None
    line = meta_regression(values, errors, np.column_stack([np.ones_like(errors), errors]))
    (limit, slope), (limit_error, slope_error) = line.coefficients.tolist(), line.errors.tolist()
    return EggerTest(slope / slope_error, normal_interval(limit, limit_error, fit.settings.interval))


def _pooled(model: Model, readings: list[int], chosen: Flags) -> RandomEffects:
    """Pool the sum of the given readings over the chosen rows by REML."""
    own = take_readings(model.studies, model.settings, model.ties, alone=True)
    studies, values, errors = _by_study(model, own, readings, chosen)
    pooled = reml(values, errors)
    return replace(pooled, weights=studies.shared_out(pooled.weights))


def _by_study(
    model: Model, taken: Readings, readings: list[int], chosen: Flags
) -> tuple[StudyMeans, Floats, Floats]:
    """Return the averaging of rows into studies, and each study's sum of readings with its standard error.

    A missing pre-post correlation takes its assumed value, as is usual in ordinary meta-analysis.
    """
    contrast, studies = np.eye(3)[readings].sum(axis=0), StudyMeans(list(compress(model.studies, chosen)))
    values = model.signs * (taken.values @ contrast)
    variances = taken.covariance(model.settings.rho_in_use) @ contrast @ contrast
    return studies, studies.mean(values[chosen]), studies.error(np.sqrt(variances[chosen]))
