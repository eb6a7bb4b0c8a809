"""What happened without treatment, in the studies that measured it."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.estimate import Estimate
from metadid_core.model.readings import TREND
from metadid_core.results.face_values import reading_values
from metadid_core.results.fit import Fit
from metadid_core.studies.study import Study
from pages.shared.study_results import (
    normal_interval,
)


@dataclass(frozen=True)
class ControlChange:
    study: Study
    change: Estimate
    pool: str  # the mean trend that it informs


def control_changes(fit: Fit) -> list[ControlChange]:
    """From the lowest change up."""
    model, (values, errors) = fit.model, reading_values(fit, TREND)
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
