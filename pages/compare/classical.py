"""Ordinary meta-analysis of the face values, as the comparator that readers know. A study's rows are averaged."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import ndtr

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.model import Model
from metadid_core.model.readings import EFFECT, START, Readings, take_readings
from metadid_core.results.classical import RandomEffects, StudyMeans, meta_regression, reml


@dataclass(frozen=True, eq=False)
class BothWays:
    """The studies with all four cells, pooled by changes and by final values, which differ by the start."""

    count: int
    changes: RandomEffects
    final_values: RandomEffects
    start: RandomEffects


@dataclass(frozen=True)
class Egger:
    """The mixed-effects regression of face values on their errors. `limit` is its value at an error of zero."""

    z: float
    limit: float
    limit_error: float

    @property
    def p(self) -> float:
        return float(2 * ndtr(-abs(self.z)))


def ordinary_analysis(model: Model) -> RandomEffects:
    """Every study at face value, with a weight for each row."""
    return _pooled(model, [EFFECT], np.ones(len(model.studies), bool))


def both_ways(model: Model) -> BothWays | None:
    complete = model.readings.seen[:, START] & [study.traits.has_control for study in model.studies]
    if not complete.any():
        return None
    ways = (_pooled(model, readings, complete) for readings in ([EFFECT], [EFFECT, START], [START]))
    return BothWays(len({study.name for study in compress(model.studies, complete)}), *ways)


def egger(model: Model) -> Egger | None:
    """None unless there are three studies, and their errors differ."""
    _, values, errors = _by_study(model, model.readings, [EFFECT], np.ones(len(model.studies), bool))
    if len(values) < 3 or np.ptp(errors) < 1e-3 * errors.mean():
        return None
    line = meta_regression(values, errors, np.column_stack([np.ones_like(errors), errors]))
    (limit, slope), (limit_error, slope_error) = line.coefficients.tolist(), line.errors.tolist()
    return Egger(slope / slope_error, limit, limit_error)


def _pooled(model: Model, readings: list[int], chosen: Flags) -> RandomEffects:
    own = take_readings(model.studies, model.settings, model.ties, alone=True)
    studies, values, errors = _by_study(model, own, readings, chosen)
    pooled = reml(values, errors)
    return replace(pooled, weights=studies.shared_out(pooled.weights))


def _by_study(
    model: Model, taken: Readings, readings: list[int], chosen: Flags
) -> tuple[StudyMeans, Floats, Floats]:
    """The sum of these readings, and its error. As is usual, a missing correlation is assumed, never learned."""
    contrast, studies = np.eye(3)[readings].sum(axis=0), StudyMeans(list(compress(model.studies, chosen)))
    values = model.signs * (taken.values @ contrast)
    variances = taken.covariance(model.settings.rho_in_use) @ contrast @ contrast
    return studies, studies.mean(values[chosen]), studies.error(np.sqrt(variances[chosen]))
