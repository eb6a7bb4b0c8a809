"""Checks of a fit: agreement between designs, biases wrongly assumed to be zero, and prior-data conflict."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.contrasts import BASELINE_DIFFERENCE, TREND
from metadid_core.model.distributions import ScaledNormal
from metadid_core.model.estimates import Estimate, estimate
from metadid_core.model.model import prior_name
from metadid_core.model.priors import is_spread
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit, baseline_fit
from metadid_core.results.prior_summaries import prior_interval
from metadid_core.results.study_estimates import observed_contrast, unadjusted_effects
from metadid_core.results.study_results import normal_interval
from metadid_core.studies.study import DESIGNS, Design
from metadid_core.wording.departures import IMBALANCE, TIME_TREND

# Below this level, intervals are so short that a fair prior would often miss the studies.
LEAST_LEVEL = 0.95


@dataclass(frozen=True)
class DesignCheck:
    """The mean residual of one design's studies minus the mean residual of all the others."""

    design: Design
    residual: Estimate

    @property
    def agrees(self) -> bool:
        """Whether the residual's interval includes zero."""
        return self.residual.lower <= 0 <= self.residual.upper


def design_checks(fit: Fit, replicated: Floats) -> list[DesignCheck]:
    """Compare each design with the others, after the model's corrections. Empty if there is one design.

    `replicated` holds simulated study effects, with shape (draws, rows).
    """
    # Doubt about the pooled effect moves all designs together, so it cancels from each difference.
    return [
        DesignCheck(
            design,
            estimate(
                mean_residual(fit, replicated, own) - mean_residual(fit, replicated, ~own),
                fit.settings.interval,
            ),
        )
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any() and not own.all()
    ]


def mean_residual(fit: Fit, replicated: Floats, chosen: Flags) -> Floats:
    """Return the chosen rows' weighted mean of observed minus replicated effects, with shape (draws,).

    Weights come from interquartile ranges, which heavy tails do not distort.
    """
    own = replicated[:, chosen]
    weights = (
        fit.model.grouping.weights[chosen] * np.ptp(np.quantile(own, [0.25, 0.75], axis=0), axis=0) ** -2.0
    )
    return np.asarray(np.average(unadjusted_effects(fit)[0][chosen] - own, axis=1, weights=weights))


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
            BASELINE_DIFFERENCE,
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


@dataclass(frozen=True)
class PriorConflict:
    """A parameter whose prior interval does not overlap the interval that the studies give."""

    parameter: str
    prior: Estimate
    studies: Estimate  # under the default priors, which hardly affect the estimate
    level: float


def prior_conflicts(fit: Fit) -> list[PriorConflict]:
    """Return the parameters whose prior interval does not overlap their interval under the default priors."""
    wide = baseline_fit(fit, ["priors"]) if fit.settings.priors.chosen() else fit
    level, found = max(fit.settings.interval, LEAST_LEVEL), []
    for name, prior in fit.model.priors.items():
        if prior_name(name) not in fit.model.priors_in_use:  # the user cannot set this prior
            continue
        if isinstance(prior, ScaledNormal):  # its width is not in the parameter's units
            continue
        expected, given = prior_interval(prior, name, level), estimate(wide.marginal(name), level)
        # A wide prior on a spread leaves zero out of its central interval, but still allows values near it.
        allows_zero = is_spread(name) and not getattr(prior, "mean", 0) > 0
        if expected.upper < given.lower or (given.upper < expected.lower and not allows_zero):
            found.append(PriorConflict(name, expected, given, level))
    return found
