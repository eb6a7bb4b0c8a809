"""What a model says about parallel trends: whether its groups start apart, and the course of an average study."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.borrowing import can_show_regression
from metadid_core.model.correlations import arm_rho
from metadid_core.model.estimates import ENDS
from metadid_core.model.model import Model
from metadid_core.model.posterior_predictive import effect_evidence, mean_values
from metadid_core.model.random_effects import BETA, GAMMA


def start_apart(model: Model, draws: Draws) -> bool:
    """Whether the groups that were not randomised differ at baseline in one direction.

    They do if the 95% interval of a measured mean imbalance excludes zero. That interval allows for imbalances
    that are real but go either way.
    """
    measured = list(map(model.borrowing.measures_imbalance, model.studies))
    names = list(model.random_effects.pools)
    ends = (np.quantile(draws[names[pool]], ENDS) for pool in set(model.random_effects.start_pool[measured]))
    return any(lower > 0 or upper < 0 for lower, upper in ends)


def baseline_correlation(model: Model) -> float | None:
    """The mean pre-post correlation of the studies that measure an imbalance, or None if all treat times as unrelated.

    That of the control groups is used, because picking people for their scores lowers their own correlation.
    """
    rows = [row for row in model.studies if can_show_regression(row) and row.same_people]
    known = [rho for row in rows if not np.isnan(rho := arm_rho(row.control, derive=True))]
    return fmean(known or [model.blocks.rho]) if rows else None


def expected_regression(model: Model) -> float:
    """The share of their baseline imbalance that groups lose if they are picked for their baseline values.

    It is one minus the pre-post correlation. Counts and fresh samples give none, so it is then taken as a half.
    """
    rho = baseline_correlation(model)
    return 0.5 if rho is None else round(min(1 - rho, 1), 2)


@dataclass(frozen=True)
class AverageStudy:
    """The true means of a study that was not randomised, measured from its control group's baseline."""

    imbalance: float  # the treated group before
    trend: float  # the control group after
    untreated: float  # the treated group after, had it not been treated
    treated: float  # the treated group after


def average_study(model: Model, medians: Draws) -> AverageStudy:
    """The study that has the mean measured trend and imbalance. One that no study measures is 0.

    Its effect is the mean of the studies that were not randomised. With the pooled effect instead, randomised
    studies would move the treated group's observed path whenever an assumption changed.
    All have the sign convention of the pooled effect.
    """
    values, settings = mean_values(model, medians)[0], model.settings
    effects, variances = effect_evidence(model, medians)

    def mean(of_rows: Floats, counted: Floats | list[bool]) -> float:
        """Return the weighted mean over rows, with the pooled effect's sign convention, or 0 if no row counts."""
        weights = model.grouping.weights * counted
        return float(np.average(model.signs * of_rows, weights=weights)) if weights.any() else 0.0

    imbalance = mean(values[:, GAMMA], list(map(model.borrowing.measures_imbalance, model.studies)))
    trend = mean(values[:, BETA], list(map(model.borrowing.measures_trend, model.studies)))
    effect = mean(effects, [not row.randomised for row in model.studies] / variances)
    untreated = trend + (1 - settings.regression_to_mean) * imbalance + settings.treated_trend_shift
    return AverageStudy(imbalance, trend, untreated, untreated + effect)
