"""The time trends and baseline imbalances that studies measured, for testing an assumption that they are zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.readings import START, TREND
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit
from metadid_core.results.study_estimates import observed_contrast
from metadid_core.results.study_results import normal_interval
from metadid_core.wording.corrections import IMBALANCE, TIME_TREND


@dataclass(frozen=True, eq=False)
class MeasuredBias:
    """The measured values of one bias that other studies lack, with one value and standard error per study."""

    name: str
    where: str  # names the direction, in a table that has both
    assumed_zero: bool
    values: Floats
    errors: Floats

    def contradicts_zero(self, level: float) -> bool:
        """Return whether the bias is assumed zero although its mean differs from zero at this level.

        The mean is a fixed-effect one, since under that assumption the values differ only by sampling error.
        """
        if not (self.assumed_zero and len(self.values)):
            return False
        weights = self.errors**-2
        mean = normal_interval(float(np.average(self.values, weights=weights)), weights.sum() ** -0.5, level)
        return not mean.lower <= 0 <= mean.upper


def measured_biases(fit: Fit) -> Iterator[MeasuredBias]:
    """Yield the measured values of each bias that some study lacks, for each direction of benefit."""
    studies, borrowing, settings = fit.model.studies, fit.model.borrowing, fit.settings
    for name, assumption, reading, lacks, measures in (
        (TIME_TREND, settings.time_trend, TREND, borrowing.lacks_trend, borrowing.measures_trend),
        (
            IMBALANCE,
            settings.baseline_imbalance,
            START,
            borrowing.lacks_imbalance,
            borrowing.measures_imbalance,
        ),
    ):
        values, errors = observed_contrast(fit, reading)
        for direction in dict.fromkeys(study.direction for study in studies if lacks(study)):
            rows = np.array([measures(study) and study.direction == direction for study in studies])
            means = StudyMeans(list(compress(studies, rows)))
            where = f" where {direction} is better" * fit.mixed_directions
            yield MeasuredBias(
                name, where, assumption == "fixed_zero", means.mean(values[rows]), means.error(errors[rows])
            )
